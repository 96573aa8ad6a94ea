"""How good a run of predictions was."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from edge_agoe.formats.kinds import EMPTY


@dataclass(frozen=True)
class Measure:
    """Both are in per cent."""

    error: float
    macro_f1: float


def measure(truth: Sequence[Set[str]], guesses: Sequence[str]) -> Measure:
    """A guess at a frame with several species is right if it names one of them."""
    hits = Counter(guess for guess, species in zip(guesses, truth, strict=True) if guess in species)
    actual, guessed = Counter(name for species in truth for name in species), Counter(guesses)
    f1 = [2 * hits[name] / (actual[name] + guessed[name]) for name in sorted(actual)]
    return Measure(
        error=100 * (len(truth) - hits.total()) / max(len(truth), 1),
        macro_f1=100 * sum(f1) / max(len(f1), 1),
    )


def missed_events(
    truth: Sequence[Set[str]], guesses: Sequence[str], events: Sequence[int]
) -> float:
    """Of the events with anything in them, the per cent in which every frame was called empty."""
    occupied = {event for event, species in zip(events, truth, strict=True) if species - {EMPTY}}
    noticed = {event for event, guess in zip(events, guesses, strict=True) if guess != EMPTY}
    return 100 * len(occupied - noticed) / max(len(occupied), 1)
