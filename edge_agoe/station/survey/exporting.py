"""Writing the records in another tool's format."""

import logging
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from edge_agoe.disk import replacing
from edge_agoe.errors import Refusal
from edge_agoe.formats import camtrapr, coco, megadetector, timelapse
from edge_agoe.formats.camtrap_dp import writing as camtrap_dp
from edge_agoe.formats.cells import write_csv, write_json
from edge_agoe.formats.label_files import PACKAGE
from edge_agoe.formats.records_csv import write_records
from edge_agoe.formats.survey import Survey
from edge_agoe.formats.visits import Visit, find_visits
from edge_agoe.station.state import Station
from edge_agoe.station.store.selection import Selection
from edge_agoe.station.survey.records import bring_up_to_date, read_survey

log = logging.getLogger(__name__)


def export(
    station: Station, format_: str, selection: Selection, output: Path | None, independence: float
) -> None:
    """With no `output`, to standard output. `independence` is in minutes."""
    if format_ == "camtrap-dp" and not output:
        raise Refusal("A Camtrap DP is a folder of four files. Name one with --output.")
    bring_up_to_date(station)
    if format_ == "camtrap-dp" and output:
        survey = read_survey(station, selection)
        camtrap_dp.write(survey, output.parent if output.name == PACKAGE else output)
        _note_strays(survey)
        return
    with replacing(output) if output else nullcontext(sys.stdout) as file:
        if format_ == "csv":
            write_records(station.store.gallery.records(selection), file)
        elif format_ == "camtrapr":
            survey = read_survey(station, replace(selection, species=()))
            rows = camtrapr.rows(_dated_visits(survey, selection, independence), survey.root)
            write_csv(camtrapr.COLUMNS, rows, file)
        elif format_ == "timelapse":
            write_csv(timelapse.COLUMNS, timelapse.rows(read_survey(station, selection)), file)
        else:
            document = {"coco": coco.document, "megadetector": megadetector.document}[format_]
            write_json(document(read_survey(station, selection)), file)


def _dated_visits(survey: Survey, selection: Selection, minutes: float) -> list[Visit]:
    """The species are chosen last, or one stray frame would make a visit of its own."""
    visits = find_visits(survey.files, survey.cameras, minutes)
    visits = [v for v in visits if not selection.species or v.what.species in selection.species]
    if undated := sum(not visit.shots[0].dated for visit in visits):
        log.warning("%d visit(s) with no capture time are left out.", undated)
    return [visit for visit in visits if visit.shots[0].dated]


def _note_strays(survey: Survey) -> None:
    outside = {
        shot.camera
        for shot in survey.files
        if shot.dated
        and not (
            str(survey.cameras[shot.camera].start)
            <= shot.taken.isoformat()
            <= str(survey.cameras[shot.camera].end)
        )
    }
    for camera in sorted(outside):
        log.warning("Camera %d has images outside its dates. See `edge-agoe camera list`.", camera)
