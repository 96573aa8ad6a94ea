"""Writing the records in another tool's format."""

import logging
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from edge_agoe.disk import replacing
from edge_agoe.errors import Refusal
from edge_agoe.formats import camtrapr, coco, megadetector, records_csv, timelapse
from edge_agoe.formats.camtrap_dp import PACKAGE
from edge_agoe.formats.camtrap_dp import writing as camtrap_dp
from edge_agoe.formats.cells import write_csv, write_json
from edge_agoe.formats.survey import Survey
from edge_agoe.formats.visits import Visit, find_visits
from edge_agoe.station.state import Station
from edge_agoe.store.selection import Selection
from edge_agoe.survey.records import bring_up_to_date, read_survey

log = logging.getLogger(__name__)


def export(
    station: Station, format_: str, selection: Selection, output: Path | None, independence: float
) -> None:
    """With no `output`, to standard output. `independence` is in minutes."""
    if format_ == "camtrap-dp" and not output:
        raise Refusal("A Camtrap DP is a folder of four files. Name one with --output.")
    bring_up_to_date(station)
    store = station.store
    if format_ == "camtrap-dp" and output:
        survey = read_survey(store, selection)
        camtrap_dp.write(survey, output.parent if output.name == PACKAGE else output)
        _warn_of_images_outside_dates(survey)
        return
    with replacing(output) if output else nullcontext(sys.stdout) as file:
        if format_ == "csv":
            records = store.records.select(selection, by_arrival=True)
            records_csv.write(records_csv.rows(records, store.records.failures(selection)), file)
        elif format_ == "camtrapr":
            survey = read_survey(store, replace(selection, species=()))
            rows = camtrapr.rows(_dated_visits(survey, selection, independence), survey.root)
            write_csv(camtrapr.COLUMNS, rows, file)
        elif format_ == "timelapse":
            write_csv(timelapse.COLUMNS, timelapse.rows(read_survey(store, selection)), file)
        else:
            document = {"coco": coco.document, "megadetector": megadetector.document}[format_]
            write_json(document(read_survey(store, selection)), file)


def _dated_visits(survey: Survey, selection: Selection, minutes: float) -> list[Visit]:
    """The species are chosen last, or one stray frame would make a visit of its own."""
    visits = find_visits(survey.files, survey.cameras, minutes)
    visits = [v for v in visits if not selection.species or v.what.species in selection.species]
    if undated := sum(not visit.records[0].dated for visit in visits):
        log.warning("%d visit(s) with no capture time are left out.", undated)
    return [visit for visit in visits if visit.records[0].dated]


def _warn_of_images_outside_dates(survey: Survey) -> None:
    outside = {
        record.camera
        for record in survey.files
        if record.dated
        and not (
            str(survey.cameras[record.camera].start)
            <= record.taken.isoformat()
            <= str(survey.cameras[record.camera].end)
        )
    }
    for camera in sorted(outside):
        log.warning("Camera %d has images outside its dates. See `edge-agoe camera list`.", camera)
