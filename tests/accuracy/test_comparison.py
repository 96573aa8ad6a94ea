from dataclasses import replace

import numpy as np
import pytest

from edge_agoe.accuracy.comparison import Comparison, ScoredEvent, Scores


def events(random, count, wins, losses):
    """Both models are sure of every frame, which makes the scores as noisy as they can be."""
    chances, sizes = [wins, losses, 1 - wins - losses], random.integers(1, 20, count).tolist()
    return [
        ScoredEvent(n, *(Scores(n * is_wrong, 2 * n * is_wrong) for is_wrong in (k == 1, k == 0)))
        for k, n in zip(random.choice(3, count, p=chances).tolist(), sizes, strict=True)
    ]


def is_ever_won(stream, replaced_every=10**6):
    comparison = Comparison("candidate", "serving")
    for number, event in enumerate(stream, 1):
        if (comparison := comparison.after([event])).is_won:
            return True
        if number % replaced_every == 0:
            comparison = comparison.passed_to("the next")
    return False


@pytest.mark.parametrize("disputed", [0.05, 0.3])
def test_a_candidate_that_is_no_better_wins_one_time_in_ten_at_most_though_always_watched(disputed):
    random = np.random.default_rng(0)
    won = [is_ever_won(events(random, 100, disputed, disputed)) for _ in range(400)]
    assert 0 < np.mean(won) <= 0.1 + 2 * 0.015  # the standard error of so many trials


def test_passing_a_lead_on_keeps_that_bound_for_each_candidate():
    random = np.random.default_rng(0)
    assert np.mean([is_ever_won(events(random, 80, 0.2, 0.2), 20) for _ in range(300)]) <= 4 * 0.1


def test_a_candidate_that_is_seven_points_better_wins_within_400_events():
    random = np.random.default_rng(0)
    assert np.mean([is_ever_won(events(random, 400, 0.09, 0.02)) for _ in range(100)]) > 0.8


def test_many_frames_of_one_event_prove_nothing():
    assert not is_ever_won([ScoredEvent(1000, Scores(0, 0), Scores(1000, 2000))])


def test_surer_answers_alone_win_nothing():
    assert not is_ever_won([ScoredEvent(1, Scores(0, 0), Scores(0, 0.5))] * 100)


def test_a_lead_is_never_enough_for_the_next_candidate():
    ahead, win = Comparison("a", "serving", 9.9), ScoredEvent(1, Scores(0, 0), Scores(1, 2))
    assert ahead.after([win]).is_won
    assert not ahead.passed_to("b").after([win]).is_won
    assert replace(ahead, wealth=1e-6).passed_to("b").wealth == 1
