"""What a station has seen, in the terms that the exports share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import PurePosixPath
from typing import Literal
from zoneinfo import ZoneInfo

from edge_agoe.boxes import Box
from edge_agoe.formats import kinds

Source = Literal["ranger", "machine", "prediction"]

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Identification:
    """A ranger's label, a label from another model ("machine"), or the station's prediction."""

    species: str
    source: Source
    count: int | None = None
    confidence: float | None = None
    boxes: tuple[Box, ...] = ()
    own_boxes: bool = False  # they came with the label, and not from the station's detector
    model: str | None = None  # of a machine's label

    @property
    def number(self) -> int | None:
        """A count that was given wins over that of the boxes."""
        return self.count or len(self.boxes) or None

    @property
    def has_station_boxes(self) -> bool:
        """A label that is shown with the station's boxes, which an export must mark as that."""
        return bool(self.boxes) and not self.own_boxes and self.source != "prediction"

    @property
    def clarity(self) -> tuple[int, float]:
        """Higher for a frame that shows more of the animals, and shows them better."""
        return len(self.boxes), max((box.score * box.area**0.5 for box in self.boxes), default=0)

    def parts(self) -> list[tuple[Box | None, int | None]]:
        """For a format with a row for each box. The counts add up to `number`, if there is one."""
        rest = (self.number or 0) - len(self.boxes)
        rows: list[tuple[Box | None, int | None]] = [
            (box, 1 if place < (self.number or 0) else None) for place, box in enumerate(self.boxes)
        ]
        return [*rows, (None, rest or None)] if rest > 0 or not rows else rows


@dataclass(frozen=True, slots=True)
class Clip:
    sha256: str
    frame_rate: float
    frame: int
    sampled: tuple[int, ...] = ()  # its frames, where one record stands for them all


@dataclass(frozen=True, slots=True)
class ImageRecord:
    """An image, or one frame of a clip, with all that is known of it."""

    image: int
    sha256: str
    folder: str
    file: str
    width: int
    height: int
    camera: int
    event: int
    moment: float  # on the camera's clock, read as UTC; or if not `dated`, the file's time
    captured_at: str | None
    labels: tuple[Identification, ...]
    prediction: Identification | None  # None while it is unknown
    first_prediction: Identification | None = None
    clip: Clip | None = None
    camera_time: str | None = None  # what the file says, if `captured_at` has been shifted
    model: str | None = None
    first_model: str | None = None
    novel: bool | None = None
    in_sample: bool = False  # of the random sample that accuracy is measured on
    detected: bool = False  # a detector has seen it
    checkable: bool = False  # its first prediction counts towards accuracy
    also_predicted: tuple[Identification, ...] = ()  # the species of other boxes than the best

    @property
    def dated(self) -> bool:
        return self.captured_at is not None

    @property
    def taken(self) -> datetime:
        return datetime(1970, 1, 1) + timedelta(seconds=int(self.moment))

    @property
    def best(self) -> tuple[Identification, ...]:
        return self.labels or ((self.prediction, *self.also_predicted) if self.prediction else ())

    @property
    def by_ranger(self) -> bool:
        return any(label.source == "ranger" for label in self.labels)


@dataclass(frozen=True)
class FailedFile:
    image: int
    folder: str
    file: str
    cause: str


@dataclass(frozen=True)
class Camera:
    """The fields are the keys of `camera list --json`."""

    id: int
    folder: str
    body: str
    images: int
    first_image: str | None
    last_image: str | None
    site: str | None
    latitude: float | None
    longitude: float | None
    timezone: str | None
    start: str | None
    end: str | None
    clock_shift: int = 0

    @property
    def name(self) -> str:
        return camera_name(self.id, self.folder, self.site)


@dataclass(frozen=True)
class Project:
    title: str | None = None
    contact: str | None = None
    sampling_design: str | None = None
    capture_method: str = "activityDetection"


@dataclass(frozen=True)
class Survey:
    """`files` has a record for each file, in order of time. Their paths start from one `root`."""

    root: str
    files: Sequence[ImageRecord]
    failures: Mapping[str, str]  # the cause, by path
    cameras: Mapping[int, Camera]
    scientific_names: Mapping[str, str]
    people: frozenset[str]
    project: Project

    def kind(self, species: str) -> str:
        if species in self.people:
            return kinds.HUMAN
        return species if species in (kinds.EMPTY, kinds.VEHICLE) else kinds.ANIMAL


def camera_name(number: int, folder: str, site: str | None) -> str:
    return site or f"{PurePosixPath(folder).name} ({number})"


def time_zone(name: str) -> tzinfo:
    """From an offset such as -08:00, or a name such as Africa/Nairobi. Raises ValueError."""
    if found := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(offset if found[1] == "+" else -offset)
    try:
        return timezone.utc if name.upper() in ("UTC", "Z") else ZoneInfo(name)
    except (KeyError, OSError) as error:
        raise ValueError(name) from error
