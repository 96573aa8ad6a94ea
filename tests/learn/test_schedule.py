import numpy as np
import pytest

from edge_agoe.learn.schedule import is_held_out, learning_due, needs, next_labels
from edge_agoe.records.examples import Example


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
    assert len(next_labels(memory, 16)) == taken


@pytest.mark.parametrize("period", [1, 2, 3, 5, 10])
def test_a_fifth_of_the_events_is_held_out_whatever_their_rhythm(period):
    share = np.mean([is_held_out(event) for event in range(1, 200 * period, period)])
    assert share == pytest.approx(0.2, abs=0.02)


def test_each_refusal_doubles_what_a_round_waits_for_and_a_promotion_resets_it(site):
    models, waits = site.store.models, []
    site.teach(1, 4)
    judged = {"figures": {"serving": {}}, "candidate": models.frozen().id}
    for outcome, options in [*[("refused", judged)] * 2, ("refused", {}), ("promoted", judged)]:
        with site.store.transaction():
            models.decide(outcome, models.frozen().id, "By a test.", **options)
        waits.append((*needs(site.store, site.settings), learning_due(site.store, site.settings)))
    assert waits == [(32, 128, False), (64, 256, False), (64, 512, False), (16, 64, True)]
