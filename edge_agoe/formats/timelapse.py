"""Timelapse's CSV. It comes back in as a sheet.

Timelapse writes every cell of a row over its own, whether either is empty or not, and the station
cannot know what a user has typed or corrected there. So for a project that may have work in it,
the sheet has only columns that belong to the station. Species, Count, DateTime and the tags are
written only for a new project.
"""

import logging
from collections.abc import Iterator

from edge_agoe.formats.cells import Cell, Sheet
from edge_agoe.records.images import ImageRecord, Survey
from edge_agoe.records.tags import OWN_PREFIX, STANDARD, Group, as_cell, names_in_use

log = logging.getLogger(__name__)

COLUMNS = (
    *("File", "RelativePath", "DateTime"),
    *("Species", "Count", "MachineLabel", "Prediction", "Confidence", "Sha256"),
)
STATION_COLUMNS = "AgoeSpecies", "AgoeSource", "AgoeConfidence", "AgoeCount", "AgoeTags", "Sha256"

Row = dict[str, Cell]


def table(survey: Survey, *, new_project: bool) -> Sheet:
    if new_project:
        tags = names_in_use(label.tags for record in survey.files for label in record.labels)
        columns = [*COLUMNS, *map(_heading, tags)]
        rows = (row for record in survey.files for row in _new_rows(record))
    else:
        columns = ["File", "RelativePath", *STATION_COLUMNS]
        rows = (_station_row(record) for record in survey.files)
        log.warning(
            f"Add {', '.join(STATION_COLUMNS)} to your Timelapse template, as notes. No other "
            "field is written. To fill in Species in a project with no work, give --new-project."
        )
    return columns, ([row.get(column) for column in columns] for row in rows)


def _file(record: ImageRecord) -> Row:
    *folders, name = record.file.split("/")
    return {"File": name, "RelativePath": "\\".join(folders), "Sha256": record.sha256}


def _station_row(record: ImageRecord) -> Row:
    """One for the file, as Timelapse drops a second row unless the user has made a duplicate."""
    said, joined = record.best, "; ".join
    if not said:
        return _file(record)
    tags = names_in_use(each.tags for each in said)
    cells = {tag: as_cell({each.species: each.tags.get(tag, "") for each in said}) for tag in tags}
    return _file(record) | {
        "AgoeSpecies": joined(each.species for each in said),
        "AgoeSource": said[0].source,
        "AgoeConfidence": said[0].confidence,
        "AgoeCount": joined(str(each.number or "") for each in said).rstrip("; "),
        "AgoeTags": joined(f"{tag}={cell}" for tag, cell in cells.items()),
    }


def _new_rows(record: ImageRecord) -> Iterator[Row]:
    """Species holds only rangers' labels, so that whatever is typed there is imported as one.

    A second species or group is a second row, as with Timelapse's own duplicates. One blank
    DateTime would make it refuse the whole sheet, so an undated image has its file's time.
    """
    row = _file(record) | {"DateTime": record.taken.isoformat(" ")}
    if guess := record.prediction:
        row |= {"Prediction": guess.species, "Confidence": guess.confidence}
    if not record.labels:
        yield row
    for label in record.labels:
        column = "Species" if record.by_ranger else "MachineLabel"
        groups = label.groups if len(label.groups) > 1 else [Group(label.count, label.tags)]
        for count, tags in groups:
            said: Row = {column: label.species, "Count": count}
            yield {_heading(tag): value for tag, value in tags.items()} | row | said


def _heading(tag: str) -> str:
    if tag in STANDARD:
        return tag.title().replace("_", "")
    return f"{OWN_PREFIX}{tag}" if tag in COLUMNS else tag
