"""What a station has seen, in the terms that the exports share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from edge_agoe.records import kinds
from edge_agoe.records.boxes import Box
from edge_agoe.records.deployment import Deployment, from_moment
from edge_agoe.records.tags import Groups, Tags, flattened

Source = Literal["ranger", "machine", "prediction"]


class Part(NamedTuple):
    box: Box | None
    animals: int | None
    tags: Tags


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
    groups: Groups = ()
    coarse: bool = False  # a machine could name only a group, such as a family
    guess: str | None = None  # the species that the confidence is of, where it has been rolled up

    @property
    def best_guess(self) -> str:
        return self.guess or self.species

    @property
    def tags(self) -> Tags:
        return flattened(self.groups)

    @property
    def is_vague(self) -> bool:
        """It gives way to any species that is named beside it."""
        return self.coarse or (self.species == kinds.ANIMAL and self.source != "ranger")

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

    def parts(self) -> list[Part]:
        """For a format with a row for each box. The counts add up to `number`, if there is one."""
        if len(self.groups) > 1:
            boxes = self.boxes if self.own_boxes else ()
            if len(boxes) == len(self.groups):
                return [Part(box, *group) for box, group in zip(boxes, self.groups, strict=True)]
            return [*(Part(None, *g) for g in self.groups), *(Part(b, None, {}) for b in boxes)]
        number, tags = self.number or 0, self.tags
        rows = [Part(box, 1 if n < number else None, tags) for n, box in enumerate(self.boxes)]
        rest = number - len(self.boxes)
        return [*rows, Part(None, rest or None, tags)] if rest > 0 or not rows else rows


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
    deployment: int
    event: int
    moment: float  # on the camera's clock, read as UTC; or if not `dated`, the file's time
    captured_at: str | None
    # Empty too where a machine's coarse label, such as `animal`, has given way to the prediction.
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
    checkable: bool = False  # its guess counts towards accuracy
    before_label: Identification | None = None  # the answer that stood when a ranger came to it
    dated_by_name: bool = False
    also_predicted: tuple[Identification, ...] = ()  # the species of other boxes than the best

    @property
    def dated(self) -> bool:
        return self.captured_at is not None

    @property
    def time_source(self) -> str:
        return "name" if self.dated_by_name else "exif" if self.dated else "file"

    @property
    def taken(self) -> datetime:
        return from_moment(self.moment)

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
    deployments: Mapping[int, Deployment]
    scientific_names: Mapping[str, str]
    people: frozenset[str]
    project: Project

    def kind(self, species: str) -> str:
        if species in self.people:
            return kinds.HUMAN
        return species if species in (kinds.EMPTY, kinds.VEHICLE) else kinds.ANIMAL
