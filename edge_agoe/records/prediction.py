"""The results of inference that are stored. Reading them needs no numpy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from edge_agoe.records.boxes import Box
from edge_agoe.records.kinds import EMPTY

CONTEXT_FRAMES = 10  # the frames before one in its event that have a say in its prediction

# Probabilities by species. `unknown` is for one that the head lacks, and `animal` for any at all.
# What they leave of 1 is for `empty`.
Chances = Mapping[str, float]


@dataclass(frozen=True)
class Observation:
    box: Box
    species: str
    confidence: float | None
    source: str  # of the box
    rollup: str | None = None


@dataclass(frozen=True)
class Prediction:
    """The species is the best guess for the best box. An empty frame has no observations."""

    species: str
    confidence: float | None = None  # None if it is unknown
    novel: bool | None = None  # unlike any labelled image; None until there is a head
    observations: tuple[Observation, ...] = ()
    without_head: bool = False  # from the detector alone
    disputed: bool = False  # the teacher's head names another species than the backbone's
    rollup: str | None = None  # the group that is the answer, where the guess is not sure enough
    chances: Chances = field(default_factory=dict, compare=False)
    unlike: frozenset[str] = field(default=frozenset(), compare=False)  # these species' labels


def is_novel(event: Sequence[Prediction]) -> bool:
    """Half of the frames that show anything are."""
    flags = [bool(each.novel) for each in event if each.novel or each.species != EMPTY]
    return 2 * sum(flags) >= len(flags) > 0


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
