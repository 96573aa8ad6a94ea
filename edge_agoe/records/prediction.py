"""The results of inference that are stored. Reading them needs no numpy."""

from dataclasses import dataclass
from typing import Any, TypedDict

from edge_agoe.records.boxes import Box

CONTEXT_FRAMES = 10  # the frames before one in its event that have a say in its prediction


@dataclass(frozen=True)
class Observation:
    box: Box
    species: str
    confidence: float | None
    source: str  # of the box


@dataclass(frozen=True)
class Prediction:
    """The species is that of the best box. A frame that is called empty has no observations."""

    species: str
    confidence: float | None = None  # None if it is unknown
    novel: bool | None = None  # unlike any labelled image; None until there is a head
    observations: tuple[Observation, ...] = ()
    without_head: bool = False  # from the detector alone
    disputed: bool = False  # the teacher's head names another species than the backbone's


@dataclass(frozen=True)
class Sighting:
    """A frame's label, or else its prediction."""

    species: str
    confidence: float
    place: int  # among the frames of its event


class PriorState(TypedDict):
    head: int  # the version that it was made with, which a state from format 7 or before lacks
    deployment: int  # which a state from format 8 or before lacks
    prior: dict[str, float]  # by species, in the head's order
    lasu: dict[str, Any]
