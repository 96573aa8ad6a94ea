"""Writing the records in another tool's format."""

import logging
import sys
from contextlib import nullcontext
from dataclasses import astuple, dataclass, fields, replace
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
from edge_agoe.records.visits import find_visits
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.coverage import check_coverage
from edge_agoe.survey.detection_tables import history_table
from edge_agoe.survey.filters import refuse_groups
from edge_agoe.survey.folders import copy_into_folders
from edge_agoe.survey.records import read_survey

log = logging.getLogger(__name__)

_FOLDERS = {
    "camtrap-dp": "A Camtrap DP is a folder of four files",
    "folders": "The images go into a folder",
}
_OF_EFFORT_ALONE = "effort", "detection-effort", "camtrapr-stations", "sites"
_OF_SPECIES = "detection-history", "detection-states", "rates", "activity"
_FOR_RATES = *_OF_EFFORT_ALONE, *_OF_SPECIES, "camtrapr", "camtrap-dp"


@dataclass(frozen=True)
class ExportOptions:
    independence: float = 30  # minutes
    occasion_days: int = 7
    occasions_from_site: bool = False
    new_project: bool = False
    with_people: bool = False
    exact_positions: bool = False
    labels_only: bool = False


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
    store, efforts = station.store, list[Effort]()
    if options.labels_only and format_ != "csv":
        raise Refusal("--labels-only writes CSV. Leave out --format.")
    if format_ in _OF_SPECIES:
        refuse_groups(store, selection.species)
    if not options.labels_only:
        if format_ not in _OF_EFFORT_ALONE:
            has_pictures = format_ == "folders" and not options.with_people
            selection = complete(station, selection, check_all=has_pictures)
        if format_ not in (*_OF_EFFORT_ALONE, *_OF_SPECIES) and not (
            selection.guesses or selection.by_ranger
        ):
            _warn_of_unnamed(store, selection)
        efforts, _ = check_coverage(store, selection, for_rates=format_ in _FOR_RATES)
    if format_ == "camtrap-dp" and output:
        _write_package(store, efforts, selection, options, output)
    elif format_ == "folders" and output:
        copy_into_folders(station, selection, output, with_people=options.with_people)
    else:
        with replacing(output) if output else nullcontext(sys.stdout) as file:
            if format_ == "csv":
                _write_records(store, selection, file, labels_only=options.labels_only)
            elif format_ in ("coco", "megadetector"):
                document = coco.document if format_ == "coco" else megadetector.document
                write_json(document(read_survey(store, selection)), file)
            else:
                write_csv(*_sheet(store, format_, efforts, selection, options), file)


def _warn_of_unnamed(store: Store, selection: Selection) -> None:
    if count := store.predictions.count_unnamed(selection):
        log.warning(
            "%d event(s) have a best guess that is not sure enough to be named. Label more events, "
            "or give --best-guess.",
            count,
        )


def _write_records(store: Store, selection: Selection, file: TextIO, *, labels_only: bool) -> None:
    records = store.records.select(selection, by_arrival=True, refine=not labels_only)
    if labels_only and (selection.species or selection.min_confidence is not None):
        records = (each for each in records if each.labels)  # the others fit by a prediction
    rows = records_csv.rows(records, store.records.failures(selection), store.deployments.all())
    rows = map(records_csv.without_predictions, rows) if labels_only else rows
    records_csv.write(rows, store.labels.tag_names(), file)


def _write_package(
    store: Store, efforts: list[Effort], selection: Selection, options: ExportOptions, output: Path
) -> None:
    survey, exact = read_survey(store, replace(selection, species=())), options.exact_positions
    withheld = None if options.with_people else store.records.events_with(survey.people)
    folder = output.parent if output.name == PACKAGE else output
    camtrap_dp.write(
        survey, efforts, selection.species, folder, withheld=withheld, exact_positions=exact
    )
    if count := len({each.event for each in survey.files}.intersection(withheld or ())):
        log.warning("%d event(s) with people are withheld. Give --with-people for them.", count)
    if not exact:
        log.info("Positions are rounded to about 1 km. Give --exact-positions to keep them.")


def _sheet(
    store: Store, format_: str, efforts: list[Effort], selection: Selection, options: ExportOptions
) -> Sheet:
    if format_ == "timelapse":
        return timelapse.table(read_survey(store, selection), new_project=options.new_project)
    if format_ == "camtrapr":
        return _record_table(store, efforts, selection, options.independence)
    if format_ == "effort":
        return effort.table(efforts)
    if format_ == "sites":
        return effort.site_table(efforts)
    if format_ in ("rates", "activity"):
        return _estimates(store, format_, efforts, selection, options.independence)
    if format_ == "camtrapr-stations":
        sheet, arguments = camtrapr.station_table(efforts)
        log.info("Give camtrapR's cameraOperation %s.", arguments)
        return sheet
    from_site = options.occasions_from_site
    occasions = histories.Occasions(efforts, options.occasion_days, from_site=from_site)
    first_day = "each site's first day" if from_site else occasions.first_day
    log.info("Occasion o1 starts on %s.", first_day)
    if format_ == "detection-effort":
        return occasions.columns, occasions.effort_rows()
    return history_table(store, selection, occasions, three_states=format_ == "detection-states")


def _estimates(
    store: Store, format_: str, efforts: list[Effort], selection: Selection, independence: float
) -> Sheet:
    from edge_agoe.survey.rates import Activity, Counts, Rate  # the other tables need no numpy

    counts = Counts.read(store, selection, independence)
    kind, rows = (
        (Rate, counts.rates(efforts)) if format_ == "rates" else (Activity, counts.activity())
    )
    if any(each.events is None for each in rows):
        log.warning("Some estimates need a random sample. Run `edge-agoe label --rates`.")
    return [each.name for each in fields(kind)], map(astuple, rows)


def _record_table(
    store: Store, efforts: list[Effort], selection: Selection, independence: float
) -> Sheet:
    """The species are chosen last, or one stray frame would make a visit of its own."""
    survey = read_survey(store, replace(selection, species=()))
    visits = find_visits(survey.files, survey.deployments, independence)
    visits = [v for v in visits if not selection.species or v.what.species in selection.species]
    if undated := sum(not visit.records[0].dated for visit in visits):
        log.warning("%d visit(s) with no capture time are left out.", undated)
    dated, absent = [v for v in visits if v.records[0].dated], camtrapr.of_no_length(efforts)
    absent |= {each.site_name for each in survey.deployments.values() if each.is_unassigned}
    if left_out := sum(visit.site in absent for visit in dated):
        log.warning(
            "%d visit(s) are left out, as camtrapR stops on an unassigned card or a site with no "
            "trap-night. Place the card, or give the deployment's dates their times.",
            left_out,
        )
    return camtrapr.record_table([each for each in dated if each.site not in absent], survey.root)
