"""The results of inference that are stored. Reading them needs no numpy."""

from dataclasses import dataclass
from typing import Any, TypedDict


@dataclass(frozen=True)
class Prediction:
    """The last two are None until the classifier has two species to choose between."""

    species: str
    confidence: float | None = None
    novel: bool | None = None  # unlike any labelled image


class PriorState(TypedDict):
    prior: dict[str, float]  # by species, in the head's order
    lasu: dict[str, Any]
