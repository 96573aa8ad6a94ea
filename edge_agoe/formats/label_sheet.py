"""Reading a sheet of labels: a ranger's own, or one from Timelapse or Wildlife Insights."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats import text_table, workbook
from edge_agoe.formats.cells import unprotect
from edge_agoe.formats.kinds import EMPTY, NO_RESULT
from edge_agoe.formats.label_rows import (
    LabelFile,
    LabelRow,
    as_count,
    as_taken,
    binomial,
    read_bytes,
)
from edge_agoe.formats.text_table import heading_key

# Compared without case, spaces or punctuation. Where a sheet has several, the earliest here wins.
FILE_HEADERS = ("filepath", "file", "filename", "image", "imagename", "imagefile", "photo", "path")
SPECIES_HEADERS = ("label", "commonname", "species", "speciesname", "animal", "class")

_INSIGHTS_NAMES = ("commonname", "species")
_TRUE = ("1", "true", "yes")

Cells = Mapping[str, str]  # by key


@dataclass(frozen=True)
class SheetOptions:
    encoding: str | None = None
    file_column: str | None = None
    species_column: str | None = None


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]
    file: int
    species: int


class _NoHeader(Refusal):
    pass


def read_sheet(path: Path, options: SheetOptions | None = None) -> LabelFile:
    return parse_sheet(path, read_bytes(path), options or SheetOptions())


def parse_sheet(path: Path, data: bytes, options: SheetOptions) -> LabelFile:
    if not workbook.is_workbook(data):
        return _parse(path, text_table.as_text(path, data, options.encoding), options)
    sheets, refusals = {}, []
    for title, text in workbook.worksheets(path, data):
        try:
            sheets[title] = _parse(path, text, options, f"{title!r}, row")
        except _NoHeader as refusal:
            if text.strip():
                refusals.append(refusal)
    if not sheets:
        raise next(
            iter(refusals), Refusal(f"{path} is empty. It needs a header such as: file, species")
        )
    read = (f"{sheet.description} of {title!r}" for title, sheet in sheets.items())
    return LabelFile(", and ".join(read), [row for each in sheets.values() for row in each.rows])


def _parse(path: Path, text: str, options: SheetOptions, unit: str = "line") -> LabelFile:
    header = _find_header(path, text, options)
    names, keys = header.cells, [heading_key(cell) for cell in header.cells]
    for column in (header.file, header.species):
        if keys.count(keys[column]) > 1:
            raise Refusal(
                f"{path}, {unit} {header.line}: two columns are called {names[column]!r}. "
                "Rename one of them."
            )
    rows: list[LabelRow] = []
    for line, cells in text_table.rows_below(path, text, header.delimiter, header.line):
        if unit == "line" and any(cells[len(names) :]):  # a workbook's cells cannot slip
            raise Refusal(
                f"{path}, line {line}: {len(cells)} cells under {len(names)} headings. Name every "
                f"column, and put quotes around text that holds {header.delimiter!r}."
            )
        cells = [*map(unprotect, cells), *[""] * (len(names) - len(cells))]
        row = LabelRow(f"{unit} {line}", cells[header.file], cells[header.species])
        if row.species and not row.file:
            raise Refusal(
                f"{path}, {row.place}: {row.species!r} has no file name beside it. Fill in "
                f"{names[header.file]!r}, or delete the row."
            )
        # Sheets that were joined end to end repeat their header.
        if row.file and heading_key(row.file) != keys[header.file]:
            others = dict(zip(keys, cells, strict=False))
            insights = "isblank" in others and keys[header.species] in _INSIGHTS_NAMES
            rows += [_from_insights(row, others)] if insights else _in_full(row, others)
    return LabelFile(f"the columns {names[header.file]!r} and {names[header.species]!r}", rows)


def _in_full(row: LabelRow, cells: Cells) -> Iterator[LabelRow]:
    """With Timelapse's folder, and with what our own exports add."""
    file, species, source = row.file, row.species, cells.get("labelsource", "").lower()
    if (folder := cells.get("relativepath")) and not re.search(r"[\\/]", file):
        file = folder if folder.endswith(file) else f"{folder}/{file}"
    if "relativepath" in cells and not cells.get("sha256"):
        species = re.sub(r",(?=\S)", ";", species)  # as Timelapse joins a field of several choices
    if source == "prediction":
        species = ""
    elif not species and (told := cells.get("machinelabel")):
        species, source = told, "machine"
    names, counts = species.split(";"), cells.get("count", "").split(";")
    if len(names) != len(counts):
        names, counts = [species], [""]
    for name, count in zip(names, counts, strict=True):
        sha256, machine = cells.get("sha256", ""), source == "machine"
        yield LabelRow(
            row.place,
            file,
            name.strip(),
            sha256,
            as_count(count),
            machine,
            model=cells.get("labelmodel", ""),
        )


def _from_insights(row: LabelRow, cells: Cells) -> LabelRow:
    scientific = binomial(cells.get("genus", ""), cells.get("species", ""))
    species = cells.get("commonname") or scientific or row.species
    if cells["isblank"].lower() in _TRUE:
        species, scientific = EMPTY, ""
    elif species.lower().startswith(NO_RESULT):
        species = scientific = ""
    return replace(
        row,
        species=species,
        count=as_count(cells.get("numberofobjects")),
        machine=cells.get("identifiedby", "").lower() == "computer vision",
        scientific_name=scientific,
        taken=as_taken(cells.get("timestamp")),
    )


def _find_header(path: Path, text: str, options: SheetOptions) -> _Header:
    """The first line that names both columns."""
    files = _names(options.file_column, FILE_HEADERS)
    species = _names(options.species_column, SPECIES_HEADERS)
    closest: tuple[tuple[bool, int], list[str]] = ((False, 0), [])
    for number, delimiter, cells in text_table.possible_headers(text):
        keys = [heading_key(cell) for cell in cells]
        found = [c for c in (_column(keys, files), _column(keys, species)) if c is not None]
        if len(found) == 2:
            return _Header(number, delimiter, cells, *found)
        likeness = (bool(found), sum(map(bool, cells)))
        if likeness > closest[0]:
            closest = (likeness, cells)
    if not closest[1]:
        raise _NoHeader(f"{path} is empty. It needs a header such as: file,species")
    if "deploymentID" in closest[1]:
        raise _NoHeader(f"{path} is one table of a Camtrap DP package. Give its datapackage.json.")
    listed = ", ".join(repr(cell[:40]) for cell in closest[1][:30] if cell)
    raise _NoHeader(
        f"{path} has no header that names both a file and a species column. The columns found are "
        f"{listed}. Name the two with --file-column and --species-column."
    )


def _names(chosen: str | None, usual: Sequence[str]) -> Sequence[str]:
    return [heading_key(chosen)] if chosen else usual


def _column(keys: list[str], names: Sequence[str]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)
