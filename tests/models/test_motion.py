import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.models.detector import PRESENT, select
from edge_agoe.models.motion import Motion, _best_rectangle, _lower_median
from edge_agoe.records.boxes import Box, Detection
from edge_agoe.vision.thumbnails import thumbnail
from tests.detectors import LEFT, RIGHT, scene


def motion(*frames):
    """Of the last frame, against those before it."""
    *others, frame = (thumbnail(scene(n, *things)) for n, things in enumerate(frames))
    return Motion(frame, np.array(others))


@given(st.integers(0, 1000))
def test_the_best_rectangle_is_the_best_of_them_all(seed):
    cells = np.random.default_rng(seed).normal(size=(4, 5))
    rows, columns = (list(itertools.combinations(range(n + 1), 2)) for n in cells.shape)
    box, mass = _best_rectangle(cells)
    assert mass == pytest.approx(max(cells[a:b, c:d].sum() for a, b in rows for c, d in columns))
    left, top, right, bottom = map(round, box.edges(5, 4))
    assert cells[top:bottom, left:right].sum() == pytest.approx(mass)


def test_what_moves_gets_a_box_with_no_detection():
    (found,) = motion([], [], [("grey", RIGHT)]).candidates([])
    assert found.source == "motion"
    assert found.box.overlap(Box(*RIGHT)) > 0.6
    assert found.box.score > PRESENT


def test_where_an_animal_has_just_been_is_no_animal():
    assert select(motion([("grey", LEFT)], [("grey", RIGHT)], []).candidates([])) == []


def test_a_weak_box_that_moves_beats_a_surer_one_that_does_not():
    rock = "red", LEFT, "rock"
    found = [Detection(Box(*LEFT, 0.55)), Detection(Box(*RIGHT, 0.1))]
    (kept,) = select(motion([rock], [rock], [rock, ("red", RIGHT)]).candidates(found))
    assert kept.box[:4] == RIGHT
    assert kept.box.score > PRESENT


def test_an_animal_that_keeps_still_keeps_its_score_if_nothing_else_moves():
    resting = [("red", LEFT, "asleep")]
    (kept,) = motion(resting, resting, resting).candidates([Detection(Box(*LEFT, 0.4))])
    assert kept.box.score == 0.4


def test_a_part_of_an_animal_is_not_counted_but_a_rider_is():
    body, head = Box(0.2, 0.2, 0.5, 0.4, 0.9), Box(0.2, 0.2, 0.1, 0.1, 0.8)
    assert len(select([Detection(body), Detection(head)])) == 1
    assert len(select([Detection(body), Detection(head, "human")])) == 2


@given(st.integers(1, 8), st.integers(0, 99))
def test_the_lower_median_is_that_of_a_sort(count, seed):
    maps = np.random.default_rng(seed).integers(0, 9, (count, 3, 4)).astype(np.float32)
    assert np.array_equal(_lower_median(maps), np.sort(maps, axis=0)[(count - 1) // 2])
