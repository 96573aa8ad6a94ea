"""Reading a ranger's label sheet, as spreadsheets and R really save it."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from edge_agoe.errors import Refusal
from edge_agoe.formats.cells import unprotect

MAX_BYTES = 100 * 2**20
HEADER_LINES = 50

# Compared without case, spaces or punctuation. Where a sheet has several, the earliest here wins.
FILE_HEADERS = ("filepath", "file", "filename", "image", "imagename", "imagefile", "photo", "path")
SPECIES_HEADERS = ("label", "commonname", "species", "speciesname", "animal", "class")
_DELIMITERS = ",;\t"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class SheetOptions:
    encoding: str | None = None
    file_column: str | None = None
    species_column: str | None = None


@dataclass(frozen=True)
class SheetRow:
    line: int
    file: str
    species: str
    sha256: str = ""  # our own export has it, and it tells images of one name apart


@dataclass(frozen=True)
class Sheet:
    file_column: str
    species_column: str
    rows: list[SheetRow]


def read_sheet(path: Path, options: SheetOptions | None = None) -> Sheet:
    options = options or SheetOptions()
    text = _read_text(path, options.encoding)
    delimiter, header_line, header, columns = _find_header(path, text, options)
    keys = [_key(cell) for cell in header]
    for column in columns:
        if keys.count(keys[column]) > 1:
            raise Refusal(
                f"{path}, line {header_line}: two columns are called {header[column]!r}. "
                "Rename one of them."
            )
    if "sha256" in keys:
        columns.append(keys.index("sha256"))
    rows = []
    for line, cells in _lines(path, text, delimiter, after=header_line):
        if any(cells[len(header) :]):
            raise Refusal(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} headings. Name every "
                f"column, and put quotes around text that holds {delimiter!r}."
            )
        cells += [""] * (len(header) - len(cells))
        row = SheetRow(line, *(unprotect(cells[column]) for column in columns))
        if row.species and not row.file:
            raise Refusal(
                f"{path}, line {line}: {row.species!r} has no file name beside it. Fill in "
                f"{header[columns[0]]!r}, or delete the row."
            )
        # Sheets that were joined end to end repeat their header.
        if row.file and _key(row.file) != keys[columns[0]]:
            rows.append(row)
    return Sheet(header[columns[0]], header[columns[1]], rows)


def _read_text(path: Path, encoding: str | None) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise Refusal(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    if data.startswith(_WORKBOOKS):
        raise Refusal(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    try:
        # Despite its home, this tells any UTF-8, -16 and -32 text apart.
        return data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(
            f"{path}, line {line}: this is not {error.encoding} text. Save the sheet as CSV UTF-8, "
            "or name its encoding, as in --encoding cp1252."
        ) from error
    except (LookupError, UnicodeError) as error:
        raise Refusal(f"--encoding {encoding} is not a known encoding. Try cp1252.") from error


def _find_header(
    path: Path, text: str, options: SheetOptions
) -> tuple[str, int, list[str], list[int]]:
    """Of the first line that names both columns: its delimiter, number, cells and those two."""
    files = _names(options.file_column, FILE_HEADERS)
    species = _names(options.species_column, SPECIES_HEADERS)
    closest: tuple[tuple[bool, int], list[str]] = ((False, 0), [])
    for number, line in enumerate(islice(io.StringIO(text, newline=""), HEADER_LINES), 1):
        for delimiter in _DELIMITERS:
            # No heading is this long, and the csv module refuses far longer ones.
            row = next(csv.reader([line[:100_000].replace("\0", "")], **_dialect(delimiter)), [])
            cells = [cell.strip() for cell in row]
            keys = [_key(cell) for cell in cells]
            columns = (_column(keys, files), _column(keys, species))
            found = [column for column in columns if column is not None]
            if len(found) == 2:
                return delimiter, number, cells, found
            likeness = (bool(found), sum(map(bool, cells)))
            if likeness > closest[0]:
                closest = (likeness, cells)
    if not closest[1]:
        raise Refusal(f"{path} is empty. It needs a header such as: file,species")
    listed = ", ".join(repr(cell[:40]) for cell in closest[1][:30] if cell)
    raise Refusal(
        f"{path} has no header that names both a file and a species column. The columns found are "
        f"{listed}. Name the two with --file-column and --species-column."
    )


def _lines(path: Path, text: str, delimiter: str, after: int) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with the line on which it starts."""
    below = islice(io.StringIO(text, newline=""), after, None)
    reader = csv.reader(below, strict=True, **_dialect(delimiter))
    line = after + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = after + reader.line_num + 1
    except csv.Error as error:
        raise Refusal(
            f"{path}, line {line}: {error}. Check that the quotes there are closed."
        ) from error


def _dialect(delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "skipinitialspace": True}


def _names(chosen: str | None, usual: Sequence[str]) -> Sequence[str]:
    return [_key(chosen)] if chosen else usual


def _column(keys: list[str], names: Sequence[str]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
