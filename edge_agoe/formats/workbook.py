"""An Excel workbook's sheets, as the CSV that Excel would save."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_rows import MAX_BYTES

# XML is wordy, so this admits about as many rows as the largest CSV.
MAX_UNPACKED_BYTES = 5 * MAX_BYTES
_MAX_COLUMNS = 256
_MAX_ROWS = 2**20  # Excel's own
# Of XML's tags: in all, in the shared text, and in one row or other part, which is read whole.
_MAX_TAGS, _MAX_SHARED_TAGS, _MAX_HELD_TAGS = 60_000_000, 12_000_000, 1_000_000
_MAX_HELD_BYTES = 64 * 2**20
_UNREAD = re.compile(r"xl/(calcChain|pivot|media/|drawings/|comments|externalLinks/|printer)")
_STREAMED = re.compile(r"xl/(worksheets/[^/]+|(sharedStrings)\.xml)", re.I)
_NEXT = re.compile(rb"<(\w+:)?(row|si)\b")


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def worksheets(path: Path, data: bytes) -> Iterator[tuple[str, str]]:
    """The title and the text of each sheet that is not hidden. Line numbers are row numbers."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(archive)
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and drop-down lists
        book = openpyxl.load_workbook(
            io.BytesIO(data), read_only=True, data_only=True, keep_links=False
        )
        for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs state them wrongly
            text = io.StringIO()
            writer = csv.writer(text)
            for number, row in enumerate(sheet.iter_rows(values_only=True)):
                writer.writerow(map(_text, row[:_MAX_COLUMNS]))
                if text.tell() > MAX_BYTES or number > _MAX_ROWS:
                    raise ValueError(f"as CSV it is over the limit of {MAX_BYTES >> 20} MiB")
            yield sheet.title, text.getvalue()
    except Exception as error:  # openpyxl passes on whatever a damaged part raises
        raise Refusal(
            f"{path} cannot be read as an xlsx workbook: {error}. Save the sheet as CSV or xlsx. "
            "If this is an archive, unpack it."
        ) from error


def _check_size(archive: zipfile.ZipFile) -> None:
    """A few kilobytes can unpack to millions of tags, and each takes an object."""
    if sum(item.file_size for item in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB")
    total = whole = 0
    for name in (name for name in archive.namelist() if not _UNREAD.match(name)):
        streamed, before = _STREAMED.fullmatch(name), total
        tags, size = (0 if streamed else whole), 0
        with archive.open(name) as part:
            while piece := part.read(2**18):
                total += (count := piece.count(b"<"))
                is_next = streamed and _NEXT.search(piece)
                tags, size = (0, 0) if is_next else (tags + count, size + len(piece))
                if tags > _MAX_HELD_TAGS or size > _MAX_HELD_BYTES:
                    raise ValueError(
                        f"{name} has far more cells in a row, or styles, than Excel allows"
                    )
                if total > _MAX_TAGS or (
                    streamed and streamed[2] and total - before > _MAX_SHARED_TAGS
                ):
                    raise ValueError("it is over the limit of about 15 million cells")
        whole = whole if streamed else tags


def _text(cell: object) -> str:
    return "" if cell is None else "; ".join(str(cell).strip().splitlines())
