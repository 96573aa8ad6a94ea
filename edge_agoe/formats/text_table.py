"""Delimited text, as spreadsheets and R really save it."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from edge_agoe.errors import Refusal

DELIMITERS = ",;\t"
HEADER_LINES = 50
MAX_LINES = 1_200_000  # Excel's sheets end at 1,048,576
MAX_LINE_LETTERS = 1_000_000


def as_text(path: Path, data: bytes, encoding: str | None = None) -> str:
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


def possible_headers(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first lines' number, with its cells under each delimiter."""
    for number, line in enumerate(islice(io.StringIO(text, newline=""), HEADER_LINES), 1):
        for delimiter in DELIMITERS:
            # No heading is this long, and the csv module refuses far longer ones.
            start = [line[:100_000].replace("\0", "")]
            row = next(csv.reader(start, delimiter=delimiter, skipinitialspace=True), [])
            yield number, delimiter, [cell.strip() for cell in row]


def rows_below(path: Path, text: str, delimiter: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row after that line, with the line on which it starts."""
    if max(map(text.count, "\r\n")) > MAX_LINES:
        raise Refusal(f"{path} is over the limit of {MAX_LINES:,} lines. Split it.")
    below = map(_within_limit, islice(io.StringIO(text, newline=""), line, None))
    reader = csv.reader(below, strict=True, delimiter=delimiter, skipinitialspace=True)
    start = line + 1
    try:
        for cells in reader:
            yield start, [cell.strip() for cell in cells]
            start = line + reader.line_num + 1
    except csv.Error as error:
        raise Refusal(
            f"{path}, line {start}: {error}. Check that the quotes there are closed."
        ) from error


def _within_limit(line: str) -> str:
    if len(line) > MAX_LINE_LETTERS:
        raise csv.Error(f"the line is over the limit of {MAX_LINE_LETTERS:,} letters")
    return line
