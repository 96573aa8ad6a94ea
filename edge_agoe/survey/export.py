"""Writing the records in another tool's format."""

import logging
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from edge_agoe.disk import replacing
from edge_agoe.errors import Refusal
from edge_agoe.formats import coco, megadetector, records_csv, timelapse
from edge_agoe.formats.camtrap_dp import PACKAGE
from edge_agoe.formats.camtrap_dp import writing as camtrap_dp
from edge_agoe.formats.cells import write_csv, write_json
from edge_agoe.predict.completion import complete
from edge_agoe.records.effort import Effort
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.folders import copy_into_folders
from edge_agoe.survey.records import read_study, read_survey
from edge_agoe.tables.sheets import OF_EFFORT_ALONE, OF_SPECIES, SHEETS, ExportOptions, sheet
from edge_agoe.tables.study import refuse_groups

log = logging.getLogger(__name__)

_FOLDERS = {
    "camtrap-dp": "A Camtrap DP is a folder of four files",
    "folders": "The images go into a folder",
}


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
    if format_ in OF_SPECIES:
        refuse_groups(store.metadata.not_species(), selection.species)
    if not options.labels_only:
        if format_ not in OF_EFFORT_ALONE:
            has_pictures = format_ == "folders" and not options.with_people
            selection = complete(station, selection, check_all=has_pictures)
        if format_ not in (*OF_EFFORT_ALONE, *OF_SPECIES) and not (
            selection.guesses or selection.by_ranger
        ):
            _warn_of_unnamed(store, selection)
        if format_ not in SHEETS:
            efforts, _ = read_study(store).check(selection, for_rates=format_ == "camtrap-dp")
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
            elif format_ == "timelapse":
                survey = read_survey(store, selection)
                write_csv(*timelapse.table(survey, new_project=options.new_project), file)
            else:
                write_csv(*sheet(read_study(store), format_, selection, options), file)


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
