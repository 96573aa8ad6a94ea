"""Precision and recall for each species."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass


@dataclass(frozen=True)
class SpeciesScore:
    """Frames, and two shares. Each share is None where it would be of no frames."""

    labelled: int
    predicted: int
    right: int
    precision: float | None
    recall: float | None


def species_scores(outcomes: Iterable[tuple[str, Set[str], int]]) -> dict[str, SpeciesScore]:
    """From predictions, each with its frames' species and their number. The commonest is first."""
    labelled, predicted, right = Counter[str](), Counter[str](), Counter[str]()
    for said, truth, frames in outcomes:
        labelled.update(dict.fromkeys(truth, frames))
        predicted[said] += frames
        right[said] += frames * (said in truth)

    def score(name: str) -> SpeciesScore:
        shares = (right[name] / of[name] if of[name] else None for of in (predicted, labelled))
        return SpeciesScore(labelled[name], predicted[name], right[name], *shares)

    names = sorted(labelled.keys() | predicted.keys(), key=lambda name: (-labelled[name], name))
    return {name: score(name) for name in names}
