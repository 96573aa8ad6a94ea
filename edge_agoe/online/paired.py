"""Comparing two models on the same frames, where an event's frames are right or wrong together."""

from dataclasses import dataclass

import numpy as np

from edge_agoe.online.ridge import Floats, Integers

_DRAWS = 2000


@dataclass(frozen=True)
class Gain:
    """The mean over frames, with its 95% interval."""

    mean: float
    low: float
    high: float


def mean_gain(gains: Floats, events: Integers) -> Gain:
    """The interval comes from drawing the events again, with replacement."""
    sums, sizes = _by_event(gains, events)
    drawn = np.random.default_rng(0).integers(len(sums), size=(_DRAWS, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return Gain(float(gains.mean()), float(low), float(high))


def _by_event(gains: Floats, events: Integers) -> tuple[Floats, Integers]:
    _, groups = np.unique(events, return_inverse=True)
    return np.bincount(groups, gains).astype(float), np.bincount(groups)
