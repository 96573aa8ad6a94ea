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


def chance_of(gains: Floats, events: Integers) -> float:
    """How often so large a gain would come of two models that are equally good.

    Either is then as likely to win each event, so the events' signs are drawn at random.
    """
    sums, _ = _by_event(gains, events)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_DRAWS, len(sums)))
    return float(np.mean(signs @ sums >= sums.sum() - 1e-9))


def mean_gain(gains: Floats, events: Integers) -> Gain:
    """The interval comes from drawing the events again, with replacement."""
    sums, sizes = _by_event(gains, events)
    drawn = np.random.default_rng(0).integers(len(sums), size=(_DRAWS, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return Gain(float(gains.mean()), float(low), float(high))


def _by_event(gains: Floats, events: Integers) -> tuple[Floats, Integers]:
    _, groups = np.unique(events, return_inverse=True)
    return np.bincount(groups, gains).astype(float), np.bincount(groups)
