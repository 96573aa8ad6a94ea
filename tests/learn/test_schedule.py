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


def test_each_candidate_that_no_label_scored_doubles_the_frames_that_a_round_waits_for(site):
    models, waits = site.store.models, []
    for outcome, events in ("refused", 0), ("shadow", 0), ("refused", 0), ("refused", 3):
        with site.store.transaction():
            models.decide(outcome, models.frozen().id, "By a test.", figures={"events": events})
        waits.append(needs(site.store, site.settings))
    assert waits == [(16, 128), (16, 128), (16, 256), (16, 64)]


def test_a_round_waits_for_more_as_the_labels_grow(make_site):
    site = make_site(round_labels=4)
    site.teach(1, 32)
    with site.store.transaction():
        site.store.rounds.add_failure([each.label for each in site.memory()], 0, "a stand-in")
    site.teach(33, 33)
    assert not learning_due(site.store, site.settings)
    site.teach(34, 34)
    assert learning_due(site.store, site.settings)
