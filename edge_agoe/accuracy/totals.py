"""Totals over a survey's events, by prediction-powered inference.

The estimate is the sum of the predictions, corrected by their mean error in a random sample. It is
unbiased however poor they are, and the better they are, the narrower its interval.
"""

from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

_Z = 1.96
# A small sample may hold none of a rare species' errors. So its spread is taken as if it also had
# one miss and one false alarm.
_UNSEEN_ERRORS = 2
_SIZES_TRIED = 200


@dataclass(frozen=True)
class Population:
    """A row for each event. The first two have a column for each total, from 0 to 1."""

    predicted: Floats
    counted: Floats  # 0 where it is not checked
    checked: Flags
    drawn: Flags
    strata: NDArray[np.int64]

    def within(self, rows: Flags) -> "Population":
        return Population(*(each[rows] for each in vars(self).values()))


@dataclass(frozen=True)
class Totals:
    """With a 95% interval, and the further answers that would halve it."""

    counted: Floats
    estimate: Floats
    low: Floats
    high: Floats
    to_halve: NDArray[np.int64]
    sample: int
    unchecked: int


@dataclass(frozen=True)
class Sums:
    """All that an estimate needs of some events. Those of several stations add up."""

    counted: Floats
    estimate: Floats
    guessed: Floats  # in the strata that have no sample
    variance: Floats  # of the estimate
    squared_errors: Floats  # the variance of one event's error, times the events
    scale: float  # the variance of the estimate, if that of each error were 1
    errors: int
    size: int
    sample: int
    unchecked: int
    unsampled: int

    @classmethod
    def of(cls, events: Population) -> "Sums":
        counted, whole = events.counted.sum(axis=0), len(events.checked)
        estimate, guessed, unsampled = np.zeros_like(counted), np.zeros_like(counted), 0
        scale, errors = 0.0, [np.empty((0, len(counted)))]
        for part in (events.within(events.strata == each) for each in np.unique(events.strata)):
            sample, size = part.drawn & part.checked, len(part.checked)
            if sample.any() and not part.checked.all():
                errors.append(part.counted[sample] - part.predicted[sample])
                estimate += part.predicted.sum(axis=0) + size * errors[-1].mean(axis=0)
                scale += size * (size / sample.sum() - 1)
            else:
                estimate += part.counted.sum(axis=0)
                guessed += part.predicted[~part.checked].sum(axis=0)
                unsampled += int((~part.checked).sum())
        seen = np.concatenate(errors)
        # With no sample, this serves only to say how large one must be.
        expected = (events.predicted * (1 - events.predicted)).sum(axis=0) / max(whole, 1)
        variance = seen.var(axis=0, ddof=1) if len(seen) > 1 else expected
        spread = scale * variance, whole * variance, scale, len(seen)
        sizes = int((events.drawn & events.checked).sum()), int((~events.checked).sum()), unsampled
        return cls(counted, estimate, guessed, *spread, whole, *sizes)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*map(add, vars(self).values(), vars(other).values()))

    def totals(self) -> Totals:
        """In a stratum with no sample, the interval allows any outcome of the unchecked events."""
        counted, most = self.counted, self.counted + self.unchecked
        margin = _Z * np.sqrt(self.variance + self.scale * _UNSEEN_ERRORS / max(self.errors, 1))
        centre = self.estimate.clip(counted, most - self.unsampled)
        low, high = np.maximum(centre - margin, counted), centre + margin + self.unsampled
        figures = centre + self.guessed, low, np.minimum(high, most)
        return Totals(counted, *figures, self._to_halve(*figures), self.sample, self.unchecked)

    def _to_halve(self, estimate: Floats, low: Floats, high: Floats) -> NDArray[np.int64]:
        """The draws pass over checked events, which join the sample at no cost."""
        counted, size, unchecked = self.counted, self.size, self.unchecked
        if not unchecked:
            return np.zeros(len(counted), np.int64)
        answers = np.geomspace(1, unchecked, _SIZES_TRIED).round()[:, None]
        left = 1 - answers / unchecked
        then = size - left * (size - self.sample)
        variance = self.squared_errors / size + _UNSEEN_ERRORS / then
        margin = _Z * np.sqrt(size * (size / then - 1) * variance)
        rooms = estimate - counted, counted + unchecked - estimate
        widths = sum(np.minimum(margin, left * room) for room in rooms)
        return np.asarray(answers[np.argmax(widths <= (high - low) / 2, axis=0), 0], np.int64)


def estimate_totals(events: Population) -> Totals:
    return Sums.of(events).totals()
