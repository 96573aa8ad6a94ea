"""How good a run of predictions was."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from edge_agoe.accuracy.species_scores import species_scores
from edge_agoe.records.kinds import EMPTY


@dataclass(frozen=True)
class Measure:
    """Both are in per cent."""

    error: float
    macro_f1: float


def measure(truth: Sequence[Set[str]], guesses: Sequence[str]) -> Measure:
    """A guess at a frame with several species is right if it names one of them."""
    scores = species_scores(zip(guesses, truth, [1] * len(truth), strict=True)).values()
    f1 = [2 * each.right / (each.labelled + each.predicted) for each in scores if each.labelled]
    return Measure(
        error=100 * (len(truth) - sum(each.right for each in scores)) / max(len(truth), 1),
        macro_f1=100 * sum(f1) / max(len(f1), 1),
    )


def missed_events(
    truth: Sequence[Set[str]], guesses: Sequence[str], events: Sequence[int]
) -> float:
    """Of the events with anything in them, the per cent in which every frame was called empty."""
    occupied = {event for event, species in zip(events, truth, strict=True) if species - {EMPTY}}
    noticed = {event for event, guess in zip(events, guesses, strict=True) if guess != EMPTY}
    return 100 * len(occupied - noticed) / max(len(occupied), 1)


def percent(outcomes: Iterable[bool]) -> float | None:
    return 100 * sum(listed) / len(listed) if (listed := list(outcomes)) else None
