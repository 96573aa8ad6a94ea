import numpy as np

from edge_agoe.online.paired import mean_gain


def gains(random, events, mean):
    """An event's frames gain or lose together."""
    groups = np.repeat(np.arange(events), random.integers(1, 20, events))
    return random.normal(mean, 1, events)[groups] + random.normal(0, 0.1, len(groups)), groups


def test_a_gains_interval_holds_it():
    random = np.random.default_rng(0)
    trials = [gains(random, 40, 0.6) for _ in range(100)]
    assert np.mean([(g := mean_gain(*each)).low < 0.6 < g.high for each in trials]) > 0.85
