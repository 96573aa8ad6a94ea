import numpy as np
import pytest

from edge_agoe.online.novelty import ATYPICAL, FALSE_ALARMS, Novelty


def bursts(random, count):
    return np.repeat(random.normal(size=(count, 8)), 3, 0) + random.normal(0, 0.01, (3 * count, 8))


def flagged(novelty, rows):
    return np.array([novelty.of(row)[0] > novelty.threshold for row in rows])


@pytest.mark.parametrize("scale", [1, 100])
def test_few_ordinary_bursts_are_flagged_and_every_strange_one(scale):
    random = np.random.default_rng(0)
    events = np.repeat(np.arange(400), 3)
    novelty, ordinary = (
        Novelty(scale * bursts(random, 400), events, 0 * events),
        bursts(random, 1000),
    )
    assert flagged(novelty, scale * ordinary).mean() == pytest.approx(FALSE_ALARMS, abs=0.025)
    assert flagged(novelty, scale * (ordinary + 5)).all()


def test_embeddings_that_are_all_alike_flag_only_what_differs():
    novelty = Novelty(np.ones((4, 2)), np.arange(4), np.zeros(4, int))
    assert list(flagged(novelty, np.array([[1.0, 1], [1, 0]]))) == [False, True]


def test_a_relative_of_a_uniform_class_is_unlike_it_though_a_varied_class_hides_that():
    random, events = np.random.default_rng(0), np.repeat(np.arange(400), 3)
    labelled = np.concatenate([bursts(random, 200), 5 * bursts(random, 200) + 50])
    novelty, ordinary = Novelty(labelled, events, events // 200), bursts(random, 300)
    assert np.mean([0 in novelty.of(row)[1] for row in ordinary]) == pytest.approx(
        ATYPICAL, abs=0.06
    )
    assert all(0 in novelty.of(row)[1] for row in ordinary + 3)
    assert flagged(novelty, ordinary + 3).mean() < 0.2
