import numpy as np
import pytest

from edge_agoe.inference.examples import Example
from edge_agoe.training.schedule import draw_batch, is_held_out, next_round


def labelled(event_sizes, species="ab"):
    events = [event for event, size in enumerate(event_sizes, 1) for _ in range(size)]
    return [
        Example(number, number, "", event, species[event % len(species)], fresh=True)
        for number, event in enumerate(events)
    ]


@pytest.mark.parametrize(
    ("memory", "taken"),
    [
        (labelled([5, 5, 5]), 0),
        (labelled([5, 5, 5, 5, 5]), 20),
        (labelled([5, 5, 5, 5], species="a"), 0),
        (labelled([200, 5]), 96),
        (labelled([5] * 80), 50),
    ],
    ids=["too few", "whole events", "one species", "a long event", "a backlog"],
)
def test_how_many_labels_the_next_round_takes(memory, taken):
    assert len(next_round(memory, 16)) == taken


@pytest.mark.parametrize("period", [1, 2, 3, 5, 10])
def test_a_fifth_of_the_events_is_held_out_whatever_their_rhythm(period):
    share = np.mean([is_held_out(event) for event in range(1, 200 * period, period)])
    assert share == pytest.approx(0.2, abs=0.02)


def test_a_batch_is_new_labels_and_a_class_balanced_replay():
    targets, random = np.array([0] * 990 + [1] * 10), np.random.default_rng(0)
    batches = np.array([draw_batch(random, targets, [3, 4]) for _ in range(100)])
    assert batches.shape == (100, 32)
    assert set(batches[:, :12].flat) == {3, 4}
    assert targets[batches[:, 12:]].mean() == pytest.approx(0.5, abs=0.04)
