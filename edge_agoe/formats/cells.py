"""Writing tables so that text stays text. A spreadsheet would run a cell such as =1+1."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TextIO

Cell = str | int | float | Decimal | None
Sheet = tuple[Sequence[str], Iterable[Sequence[Cell]]]  # the columns and the rows

_RISKY = re.compile(r"'*[=+\-@\t\r\n]")


def protect(text: str) -> str:
    return f"'{text}" if _RISKY.match(text) else text


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


def write_csv(columns: Iterable[str], rows: Iterable[Iterable[Cell]], output: TextIO) -> None:
    writer = csv.writer(output)
    writer.writerow(map(protect, columns))
    writer.writerows((protect(c) if isinstance(c, str) else c for c in row) for row in rows)


def write_json(document: object, output: TextIO) -> None:
    """In ASCII, because many readers on Windows take a file for the local code page."""
    print(json.dumps(document, indent=1), file=output)
