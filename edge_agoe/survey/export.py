"""Writing the records in another tool's format."""

import logging
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from edge_agoe.disk import replacing
from edge_agoe.errors import Refusal
from edge_agoe.formats import (
    camtrapr,
    coco,
    effort,
    histories,
    megadetector,
    records_csv,
    timelapse,
)
from edge_agoe.formats.camtrap_dp import PACKAGE
from edge_agoe.formats.camtrap_dp import writing as camtrap_dp
from edge_agoe.formats.cells import Sheet, write_csv, write_json
from edge_agoe.predict.completion import complete
from edge_agoe.records.effort import Effort
from edge_agoe.records.images import Survey
from edge_agoe.records.visits import Visit, find_visits
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.folders import copy_into_folders
from edge_agoe.survey.records import read_efforts, read_survey

log = logging.getLogger(__name__)

_FOLDERS = {
    "camtrap-dp": "A Camtrap DP is a folder of four files",
    "folders": "The images go into a folder",
}
_OF_EFFORT_ALONE = "effort", "detection-effort", "camtrapr-stations"


@dataclass(frozen=True)
class ExportOptions:
    independence: float = 30  # minutes
    occasion_days: int = 7
    occasions_from_site: bool = False
    new_project: bool = False


def export(
    station: Station,
    format_: str,
    selection: Selection,
    output: Path | None,
    options: ExportOptions,
) -> None:
    """With no `output`, to standard output."""
    if format_ in _FOLDERS and not output:
        raise Refusal(f"{_FOLDERS[format_]}. Name one with --output.")
    if format_ not in _OF_EFFORT_ALONE:
        selection = complete(station, selection)
    store = station.store
    if format_ == "camtrap-dp" and output:
        efforts = [each for each in _efforts(store, selection) if not each.is_outside]
        survey = read_survey(store, replace(selection, species=()))
        folder = output.parent if output.name == PACKAGE else output
        camtrap_dp.write(survey, efforts, selection.species, folder)
    elif format_ == "folders" and output:
        copy_into_folders(store, replace(selection, hidden=station.people.hidden()), output)
    else:
        with replacing(output) if output else nullcontext(sys.stdout) as file:
            _write(store, format_, selection, options, file)


def _write(
    store: Store, format_: str, selection: Selection, options: ExportOptions, file: TextIO
) -> None:
    if format_ == "csv":
        records, failures = store.records.select(selection, by_arrival=True), store.records.failures
        rows = records_csv.rows(records, failures(selection), store.deployments.all())
        records_csv.write(rows, store.labels.tag_names(), file)
    elif format_ in ("coco", "megadetector"):
        document = coco.document if format_ == "coco" else megadetector.document
        write_json(document(read_survey(store, selection)), file)
    else:
        write_csv(*_sheet(store, format_, selection, options), file)


def _sheet(store: Store, format_: str, selection: Selection, options: ExportOptions) -> Sheet:
    if format_ == "timelapse":
        sheet, notes = timelapse.table(
            read_survey(store, selection), new_project=options.new_project
        )
        for note in notes:
            log.warning("%s", note)
        return sheet
    if format_ == "camtrapr":
        _warn_of_unassigned(store, selection, "are under their folders' names")
        survey = read_survey(store, replace(selection, species=()))
        return camtrapr.record_table(_dated_visits(survey, selection, options), survey.root)
    efforts = _efforts(store, selection)
    _warn_of_estimates(efforts)
    if format_ == "effort":
        return effort.COLUMNS, effort.rows(efforts)
    if format_ == "camtrapr-stations":
        sheet, date_format = camtrapr.station_table(efforts)
        log.info('Give camtrapR dateFormat = "%s".', date_format)
        return sheet
    from_site = options.occasions_from_site
    occasions = histories.Occasions(efforts, options.occasion_days, from_site=from_site)
    log.info(
        "Occasion o1 starts on %s.", "each site's first day" if from_site else occasions.first_day
    )
    if format_ == "detection-effort":
        return occasions.columns, occasions.effort_rows()
    survey = read_survey(store, replace(selection, species=()))
    return histories.table(
        occasions, _dated_visits(survey, selection, options), [*selection.species]
    )


def _dated_visits(survey: Survey, selection: Selection, options: ExportOptions) -> list[Visit]:
    """The species are chosen last, or one stray frame would make a visit of its own."""
    visits = find_visits(survey.files, survey.deployments, options.independence)
    visits = [v for v in visits if not selection.species or v.what.species in selection.species]
    if undated := sum(not visit.records[0].dated for visit in visits):
        log.warning("%d visit(s) with no capture time are left out.", undated)
    return [visit for visit in visits if visit.records[0].dated]


def _efforts(store: Store, selection: Selection) -> list[Effort]:
    _warn_of_unassigned(store, selection, "are left out")
    efforts = read_efforts(store, selection)
    for each in (each for each in efforts if each.contents.outside_dates):
        log.warning(
            "Deployment %s has %d image(s) outside its dates. See `edge-agoe deployments list`.",
            *(each.deployment.name, each.contents.outside_dates),
        )
    return efforts


def _warn_of_unassigned(store: Store, selection: Selection, fate: str) -> None:
    waiting = [each for each in store.deployments.all().values() if each.is_unassigned]
    if count := sum(
        each.id in selection.deployments or not selection.deployments for each in waiting
    ):
        log.warning(
            "The images of %d unassigned card(s), outside any deployment, %s. See `status`.",
            *(count, fate),
        )


def _warn_of_estimates(efforts: Sequence[Effort]) -> None:
    if names := [each.deployment.name for each in efforts if each.is_estimated]:
        log.warning(
            "%d deployment(s) lack a start or an end, so their images stand in for it: %s. Give "
            "them with `edge-agoe deployments edit`.",
            *(len(names), ", ".join(names[:20])),
        )
