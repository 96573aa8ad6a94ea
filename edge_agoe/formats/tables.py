"""Finding the tables in a CSV file or a workbook, below whatever titles they have."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats import text_table, workbook
from edge_agoe.formats.cells import unprotect
from edge_agoe.records.names import heading_key

MAX_CELLS = 100_000_000  # with the empty ones that short rows leave out

# A line with one of these is data, whatever words its other cells hold.
_DATUM = re.compile(r".+\.(jpe?g|png|tiff?|avi|mp4|mov)|\d{4}\D\d\d\D\d\d\D\d\d:.*", re.I)

Wanted = Callable[[list[str]], int]  # counts the known keys in a line. A header has two or more.


class NoHeader(Refusal):
    """`closest` has the cells of the line that is most like one. It is empty for an empty file."""

    def __init__(self, path: Path, closest: Sequence[str], example: str) -> None:
        self.closest = closest
        self.listed = ", ".join(repr(cell[:40]) for cell in closest[:30] if cell) or "none"
        found = f"The columns found are {self.listed}."
        super().__init__(f"{path} needs a header such as: {example}. {found}")


@dataclass(frozen=True)
class Table:
    path: Path
    text: str
    title: str | None  # a worksheet's
    line: int
    delimiter: str
    headings: list[str]

    @cached_property
    def keys(self) -> list[str]:
        return [heading_key(heading) for heading in self.headings]

    def column(self, keys: Sequence[str]) -> int | None:
        """Of the first of these that it has. Two with that heading are refused."""
        key = next((key for key in keys if key in self.keys), None)
        if key and self.keys.count(key) > 1:
            raise Refusal(
                f"{self.path}, {self.place(self.line)}: two columns are called "
                f"{self.headings[self.keys.index(key)]!r}. Rename one of them."
            )
        return self.keys.index(key) if key else None

    def place(self, line: int) -> str:
        return f"line {line}" if self.title is None else f"{self.title!r}, row {line}"

    def rows(self) -> Iterator[tuple[str, list[str]]]:
        """Each with its place, and a cell for each heading. Joined sheets repeat their header."""
        if (width := len(self.headings)) * max(map(self.text.count, "\r\n")) > MAX_CELLS:
            raise Refusal(f"{self.path} is over the limit of {MAX_CELLS:,} cells. Split it.")
        for line, cells in text_table.rows_below(self.path, self.text, self.delimiter, self.line):
            if self.title is None and any(cells[width:]):  # a workbook's cells cannot slip
                raise Refusal(
                    f"{self.path}, line {line}: {len(cells)} cells under {width} headings. Name "
                    f"every column, and put quotes around text that holds {self.delimiter!r}."
                )
            cells = [*map(unprotect, cells[:width]), *[""] * (width - len(cells))]
            is_header = all(heading_key(c) == k for c, k in zip(cells, self.keys, strict=True))
            if any(map(heading_key, cells)) and not is_header:  # and not only a rule or a fence
                yield self.place(line), cells


def find_tables(
    path: Path, data: bytes, encoding: str | None, wanted: Wanted, example: str
) -> list[Table]:
    """`example` is a header, for the message if none is found."""
    if not workbook.is_workbook(data):
        return [find_table(path, text_table.as_text(path, data, encoding), None, wanted, example)]
    tables, first = [], None
    for title, text in workbook.worksheets(path, data):
        try:
            tables.append(find_table(path, text, title, wanted, example))
        except NoHeader as failure:
            first = first or (failure if failure.closest else None)
    if not tables:
        raise first or NoHeader(path, [], example)
    return tables


def find_table(path: Path, text: str, title: str | None, wanted: Wanted, example: str) -> Table:
    closest: tuple[tuple[int, int], list[str]] = ((0, 0), [])
    for number, delimiter, cells in text_table.possible_headers(text):
        found = 0 if any(map(_DATUM.fullmatch, cells)) else wanted(list(map(heading_key, cells)))
        if found >= 2:
            return Table(path, text, title, number, delimiter, cells)
        if (likeness := (found, sum(map(bool, cells)))) > closest[0]:
            closest = (likeness, cells)
    raise NoHeader(path, closest[1], example)
