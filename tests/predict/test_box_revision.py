"""What a station learns of its site with no labels, and from `empty`."""

import random
from itertools import accumulate

import pytest

from edge_agoe.labelling.changes import undo
from edge_agoe.predict import box_revision
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.predict.settle import settle_all
from tests.detectors import LEFT, RIGHT, detector_file, said, see

HOUR, DAY = 3600, 86400
ROCK = "red", LEFT, "the same in every frame"


@pytest.fixture(autouse=True)
def _by_day(monkeypatch):
    """The scenes are grey, and so would pass for the night's."""
    monkeypatch.setattr(box_revision, "is_night", lambda _: False)


def now(site):
    settle_all(site.station)
    return [record.prediction for record in site.records()]


def test_a_thing_that_stays_for_days_becomes_scenery_in_its_first_frames_too(detecting):
    records = see(detecting, *[(day * DAY, ROCK) for day in range(4)])
    assert said(records) == ["animal", "animal", "empty", "empty"]
    assert now(detecting) == ["empty"] * 4
    (visit,) = see(detecting, (5 * DAY, ROCK, ("yellow", RIGHT)))
    assert [box.x > 0.5 for box in visit.prediction.boxes] == [True]
    assert said(see(detecting, (6 * DAY, ("red", LEFT)))) == ["animal"], "the same place is not all"


def test_at_night_scenery_makes_a_lone_frame_empty_only_after_a_label(detecting, monkeypatch):
    monkeypatch.undo()
    first, *_ = see(detecting, *[(day * DAY, ROCK) for day in range(4)])
    assert now(detecting) == ["animal"] * 4
    assert detecting.store.detections.kept(1)[0].box.is_whole
    detecting.label_rows([(first.file, "empty")])
    assert now(detecting)[1:] == ["empty"] * 3


def test_a_doubtful_thing_is_scenery_within_hours(site):
    site.use_detector(detector_file(score=0.5))
    assert said(see(site, *[(hour * HOUR, ROCK) for hour in range(3)]))[-1] == "empty"


@pytest.mark.parametrize("score", [0.5, 0.9])
def test_an_animal_that_arrives_and_rests_for_hours_survives(site, score):
    site.use_detector(detector_file(score=score))
    see(site, (0,), (DAY,))
    see(site, *[(2 * DAY + hour * HOUR + shot, ROCK) for hour in range(8) for shot in range(2)])
    assert now(site) == ["empty"] * 2 + ["animal"] * 16


def test_an_animal_that_returns_to_one_spot_survives(detecting):
    see(detecting, *[(half * DAY // 2, *[ROCK] * (half % 2)) for half in range(12)])
    assert now(detecting) == ["empty", "animal"] * 6


def test_an_animal_that_a_ranger_has_named_is_never_scenery(detecting):
    (first,) = see(detecting, (0, ROCK))
    detecting.label(first.file, "owl")
    assert said(see(detecting, *[(day * DAY, ROCK) for day in range(1, 4)])) == ["animal"] * 3


def test_one_empty_label_teaches_it_and_an_undo_takes_that_back(detecting):
    first, _ = see(detecting, (0, ROCK), (600, ROCK))
    detecting.label(first.file, "empty")
    assert said(see(detecting, (1200, ROCK), (1800, ("red", LEFT)))) == ["empty", "animal"]
    assert now(detecting)[1:] == ["empty", "empty", "animal"]
    undo(detecting.store)
    assert now(detecting) == ["animal"] * 4


def test_a_first_prediction_uses_no_later_frame_and_a_revised_one_does(detecting):
    """The detector is blind to grey."""
    records = see(detecting, (0, ("grey", LEFT)), (1,), (2,), (3, ("grey", RIGHT)))
    assert said(records) == ["empty", "empty", "empty", "animal"]
    assert now(detecting) == ["animal", "empty", "empty", "animal"]
    assert detecting.records()[0].first_prediction == "empty"
    assert [each.source for each in detecting.store.predictions.current(1)[0].observations] == [
        "motion"
    ]


def test_a_frame_is_compared_again_only_if_its_inputs_have_changed(detecting, monkeypatch):
    shots = [(day * DAY + shot, ROCK) for day in range(3) for shot in range(3)]
    see(detecting, *shots, *[(3 * DAY + shot, ("red", LEFT)) for shot in range(2)])
    compared, compare = [], BoxReviser._compare
    monkeypatch.setattr(
        BoxReviser, "_compare", lambda *given: compared.append(given[1]) or compare(*given)
    )
    assert now(detecting) == ["empty"] * 9 + ["animal"] * 2
    assert len(compared) == len(set(compared))
    compared.clear()
    with detecting.store.transaction():
        detecting.store.detections.mark_deployment(1)
    assert (now(detecting)[0], compared) == ("empty", [])


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
def test_every_frame_whose_references_change_is_marked(detecting, seed):
    """Events come in any order, hours or weeks apart. Marking them all then changes no digest."""
    chance, store = random.Random(seed), detecting.store
    moments = list(accumulate(chance.choice([200, HOUR, 5 * HOUR, 3 * DAY]) for _ in range(40)))
    for moment in chance.sample(moments, len(moments)):
        (record,) = see(detecting, (moment, ROCK))
        BoxReviser(store).finish()
    detecting.label(record.file, chance.choice(["owl", "empty"]))
    BoxReviser(store).finish()
    before = list(map(store.detections.of, range(1, 41)))
    BoxReviser(store).revise(range(1, 41))
    assert list(map(store.detections.of, range(1, 41))) == before
