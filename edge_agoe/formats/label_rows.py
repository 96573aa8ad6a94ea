"""What any file of labels comes down to."""

import gzip
import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.records.boxes import Box
from edge_agoe.records.species import Taxon
from edge_agoe.records.tags import Tags
from edge_agoe.records.times import clock_time

log = logging.getLogger(__name__)

MAX_BYTES = 100 * 2**20
MAX_COUNT = 100_000
# In our exports, it marks a label's boxes as the station's, so that an import leaves them out.
STATION_BOXES = "station"


@dataclass(frozen=True, slots=True)
class LabelRow:
    place: str  # for a message: "line 3"
    file: str
    species: str
    sha256: str = ""  # our own exports have it, and it tells images of one name apart
    count: int | None = None
    machine: bool = False
    unsigned: bool = False  # nothing says who gave it, so it counts as a machine's
    confidence: float | None = None
    taxon: Taxon = field(default_factory=Taxon)
    taken: str = ""  # ISO 8601 on the camera's clock, which tells them apart too
    box: Box | None = None
    model: str = ""  # of a machine's label, if the file names it
    tags: Tags = field(default_factory=dict)
    deployment: str = ""
    offset: timedelta | None = None  # of `taken` from UTC, if the file states one


@dataclass(frozen=True)
class LabelFile:
    description: str
    rows: list[LabelRow]
    notes: Sequence[str] = ()  # sentences for the user, on what was not read


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = bytes(file.read(MAX_BYTES + 1))
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error
    if len(data) > MAX_BYTES:
        raise Refusal(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    return data


def as_count(value: object) -> int | None:
    """None for anything but a number of animals, such as "many". The species still stands."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return int(number) if number.is_integer() and 1 <= number <= MAX_COUNT else None


def as_score(text: str) -> float | None:
    """A share, or a per cent."""
    try:
        number = float(text.replace(",", ".").removesuffix("%"))
    except ValueError:
        return None
    number /= 100 if number > 1.001 or text.endswith("%") else 1
    return min(1, number) if 0 <= number <= 1.001 else None


def as_box(edges: Sequence[float], width: float = 1, height: float = 1) -> Box | None:
    """From x, y, width and height. One around the whole frame is how a format says "no box"."""
    x, y, across, down = edges
    box = Box.clipped(x / width, y / height, across / width, down / height)
    if box is None and any(edges):
        log.warning("The box %s has no part inside its image, and is left out.", list(edges))
    return None if box is None or box.is_whole else box


def as_taken(value: object) -> str:
    """ISO 8601 to the second. Any other text stays as it is, to be refused if it is needed."""
    text = str(value or "")
    return taken.isoformat() if (taken := clock_time(text)) and text.count(":") > 1 else text
