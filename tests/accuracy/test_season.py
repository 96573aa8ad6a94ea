import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.accuracy.season import EventTally, season_accuracy
from edge_agoe.accuracy.species_scores import species_scores


def events(week, count, *, right, drawn_every=None):
    """Events of four frames. With no `drawn_every`, all are labelled, and none was drawn."""
    labelled = [
        not drawn_every or number % drawn_every == drawn_every // 2 for number in range(count)
    ]
    return [
        EventTally(week, 4, 4 * is_, right * is_, bool(is_ and drawn_every)) for is_ in labelled
    ]


def test_a_week_with_many_draws_counts_no_more_than_one_with_few():
    season = events(0, 100, right=4, drawn_every=2) + events(1, 300, right=0, drawn_every=30)
    estimate = season_accuracy(season)
    assert estimate.share == pytest.approx(0.25, abs=0.025)
    assert estimate.right / estimate.checked == pytest.approx(estimate.share, abs=0.01)
    assert estimate.coverage == pytest.approx(1)


def test_a_fully_labelled_period_is_its_own_sample_and_speaks_only_for_itself():
    labelled, unlabelled = events(0, 3, right=3), [EventTally(1, 4, 0, 0, False)] * 9
    assert (season_accuracy(labelled).share, season_accuracy(labelled).coverage) == (0.75, 1)
    assert season_accuracy(labelled + unlabelled).coverage == 0.25
    assert season_accuracy(unlabelled).share is None
    both = events(0, 10, right=4) + events(0, 30, right=0, drawn_every=10)
    assert season_accuracy(both).share == 0.25


def test_the_interval_holds_the_seasons_accuracy_though_labelling_favours_one_part():
    hits, shares = 0, []
    for seed in range(200):
        draw, season, right = random.Random(seed), [], 0
        for number in range(300):
            frames, early = draw.randint(1, 9), number < 100
            good = frames * (draw.random() < (0.95 if early else 0.55))
            drawn = draw.random() < (0.6 if early else 0.15)
            season.append(EventTally(number // 25, frames, frames * drawn, good * drawn, drawn))
            right += good
        estimate, truth = season_accuracy(season), right / sum(each.frames for each in season)
        hits += estimate.low <= truth <= estimate.high
        shares.append(estimate.share - truth)
    assert hits >= 180
    assert abs(np.mean(shares)) < 0.02


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sets(st.sampled_from("abc"), min_size=1))))
def test_precision_and_recall_count_the_same_hits(pairs):
    for name, score in species_scores((said, truth, 2) for said, truth in pairs).items():
        hits = [name in truth for said, truth in pairs if said == name]
        found = [said == name for said, truth in pairs if name in truth]
        assert score.precision == (pytest.approx(np.mean(hits)) if hits else None)
        assert score.recall == (pytest.approx(np.mean(found)) if found else None)


def test_an_event_halfway_between_two_draws_goes_with_the_earlier():
    right, wrong = EventTally(0, 1, 1, 1, True), EventTally(0, 1, 1, 0, True)
    three = EventTally(0, 3, 0, 0, False, events=3)
    assert season_accuracy([right, three, wrong, three]).share == 3 / 8
