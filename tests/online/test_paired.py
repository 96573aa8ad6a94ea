import numpy as np
import pytest

from edge_agoe.online.paired import chance_of, mean_gain


def gains(random, events, mean):
    """An event's frames gain or lose together."""
    groups = np.repeat(np.arange(events), random.integers(1, 20, events))
    return random.normal(mean, 1, events)[groups] + random.normal(0, 0.1, len(groups)), groups


@pytest.mark.parametrize("events", [3, 8, 40])
def test_chance_alone_passes_one_time_in_ten_at_most(events):
    random = np.random.default_rng(0)
    passed = [chance_of(*gains(random, events, 0)) <= 0.1 for _ in range(400)]
    assert np.mean(passed) <= 0.1 + 2 * 0.015  # the standard error of so many trials


def test_a_real_gain_passes_and_its_interval_holds_it():
    random = np.random.default_rng(0)
    trials = [gains(random, 40, 0.6) for _ in range(100)]
    assert np.mean([chance_of(*each) <= 0.1 for each in trials]) > 0.9
    assert np.mean([(g := mean_gain(*each)).low < 0.6 < g.high for each in trials]) > 0.85


def test_many_frames_of_one_event_prove_nothing():
    events = np.repeat(np.arange(12), [100] + [1] * 11)
    assert chance_of((events == 0).astype(float), events) == pytest.approx(0.5, abs=0.05)
