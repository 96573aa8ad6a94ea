"""Timelapse's CSV. It comes back in as a sheet.

Timelapse writes every cell of a row over its own, the empty ones too. So for a project that has
work in it, the sheet has no row and no column that it cannot fill.
"""

from collections.abc import Iterator

from edge_agoe.formats.cells import Cell, Sheet
from edge_agoe.records.images import ImageRecord, Survey
from edge_agoe.records.tags import OWN_PREFIX, STANDARD, Group, names_in_use

COLUMNS = (
    *("File", "RelativePath", "DateTime"),
    *("Species", "Count", "MachineLabel", "Prediction", "Confidence", "Sha256"),
)
_OURS = "MachineLabel", "Prediction", "Confidence", "Sha256"

Row = dict[str, Cell]


def table(survey: Survey, *, new_project: bool) -> tuple[Sheet, list[str]]:
    """Also returns what the user should know before Timelapse reads it."""
    labelled = [record for record in survey.files if record.by_ranger]
    records = survey.files if new_project else labelled or survey.files
    tags = names_in_use(label.tags for record in records for label in record.labels)
    columns = [*COLUMNS, *map(_heading, tags)]
    rows, notes = [row for record in records for row in _rows(record)], []
    if left_out := len(survey.files) - len(records):
        notes.append(
            f"{left_out} file(s) with no ranger's label are left out, as their empty cells would "
            "erase species in Timelapse. For a project that has none, give --new-project."
        )
    if not new_project:
        if not all(record.dated for record in records):
            columns.remove("DateTime")
        columns = [c for c in columns if c in (*COLUMNS[:2], *_OURS) or any(r.get(c) for r in rows)]
        theirs = (column for column in columns[2:] if column not in _OURS)
        if gaps := [column for column in theirs if not all(row.get(column) for row in rows)]:
            notes.append(
                f"Some cells of {', '.join(gaps)} are empty, and would erase Timelapse's own for "
                "those files. Delete such a column if your project has filled it in."
            )
    return (columns, ([row.get(column) for column in columns] for row in rows)), notes


def _rows(record: ImageRecord) -> Iterator[Row]:
    """Species holds only rangers' labels, so that whatever is typed there is imported as one.

    A second species or group is a second row, as with Timelapse's own duplicates. One blank
    DateTime would make it refuse the whole sheet, so an undated image has its file's time.
    """
    *folders, name = record.file.split("/")
    row: Row = {"File": name, "RelativePath": "\\".join(folders), "Sha256": record.sha256}
    row["DateTime"] = record.taken.isoformat(" ")
    if guess := record.prediction:
        row |= {"Prediction": guess.species, "Confidence": guess.confidence}
    if not record.labels:
        yield row
    for label in record.labels:
        groups = label.groups if len(label.groups) > 1 else [Group(label.count, label.tags)]
        for count, tags in groups:
            said = {
                "Species" if record.by_ranger else "MachineLabel": label.species,
                "Count": count,
            }
            yield {_heading(tag): value for tag, value in tags.items()} | row | said


def _heading(tag: str) -> str:
    if tag in STANDARD:
        return tag.title().replace("_", "")
    return f"{OWN_PREFIX}{tag}" if tag in COLUMNS else tag
