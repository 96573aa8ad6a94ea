import numpy as np
import pytest

from edge_agoe.models.naming import Check, Naming
from edge_agoe.records.boxes import Box
from edge_agoe.records.prediction import Observation, Prediction
from edge_agoe.records.species import Taxonomy

DOGS = {
    "coyote": ["canis species", "canidae family"],
    "wolf": ["canis species", "canidae family"],
    "fox": ["vulpes species", "canidae family"],
}
NAMING = Naming(Taxonomy(DOGS), 0.8, frozenset({"coyote", "raccoon", "fox"}))


def frame(*beside, novel=False, unlike=(), height=0.3, **chances):
    """Each of `beside` is a further box's species and confidence."""
    boxes = [max(chances.items(), key=lambda each: each[1]), *beside]
    seen = tuple(Observation(Box(0, 0, 0.2, height), *each, "detector") for each in boxes)
    return Prediction(*boxes[0], novel, seen, chances=chances, unlike=frozenset(unlike))


def answers(*frames, at_night=False):
    said = NAMING.answer(frames, lambda: at_night)
    return [[o.rollup or o.species for o in each.observations] or [each.species] for each in said]


@pytest.mark.parametrize(("count", "is_named"), [(19, False), (20, True)])
def test_twenty_right_guesses_are_the_least_evidence(count, is_named):
    naming = Naming.fit(
        [*[Check(0.9, "fox", True)] * (count - 1), Check(0.9, "lynx", True)], Taxonomy()
    )
    assert naming.species == ({"fox"} if is_named else set())


@pytest.mark.parametrize("overconfidence", [1, 2, 4])
def test_named_answers_are_right_nineteen_times_in_twenty_however_the_chances_lie(overconfidence):
    random, right, named = np.random.default_rng(0), 0, 0
    for _ in range(100):
        chances = random.beta(4, 0.5, 1300)
        outcomes = random.random(1300) < chances**overconfidence
        checks = map(Check, chances[:300], ["fox"] * 300, outcomes[:300])
        is_named = chances[300:] >= Naming.fit(checks, Taxonomy()).threshold
        right, named = right + outcomes[300:][is_named].sum(), named + is_named.sum()
    assert named > 30_000
    assert 0.945 < right / named < 0.97


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        (frame(coyote=0.85, wolf=0.1), "coyote"),
        (frame(coyote=0.5, wolf=0.4), "canis species"),
        (frame(coyote=0.5, fox=0.4), "canidae family"),
        (frame(coyote=0.5, raccoon=0.4), "animal"),
        (frame(badger=0.99), "animal"),
        (frame(coyote=0.99, novel=True), "animal"),
        (frame(coyote=0.99, unlike=["coyote"]), "canis species"),
    ],
)
def test_an_answer_is_the_finest_name_that_has_evidence(said, answer):
    assert answers(said) == [[answer]]
    assert NAMING.answer([said], bool)[0].species == said.species


def test_one_raccoon_is_not_also_a_coyote_and_a_vehicle():
    rock = "vehicle", 0.65
    burst = frame(rock, raccoon=0.95), frame(coyote=0.5, raccoon=0.45), frame(rock, raccoon=0.95)
    assert answers(*burst, Prediction("empty", 0.9), frame(raccoon=0.99)) == [
        *[["raccoon"]] * 3,
        *(["empty"], ["raccoon"]),
    ]


def test_two_species_count_when_they_are_side_by_side_or_each_has_clear_frames():
    together = frame(("fox", 0.9), raccoon=0.9)
    assert answers(together, together, frame(raccoon=0.9))[0] == ["raccoon", "fox"]
    assert answers(together, *[frame(raccoon=0.9)] * 3)[0] == ["raccoon", "raccoon"]
    in_turn = answers(*[frame(raccoon=0.95)] * 3, *[frame(fox=0.95)] * 2)
    assert in_turn == [["raccoon"]] * 3 + [["fox"]] * 2


def test_a_person_who_is_small_in_a_lone_night_frame_is_only_the_best_guess():
    person = frame(human=0.99)
    assert answers(person) == [["human"]]
    assert answers(person, person, at_night=True) == [["human"]] * 2
    assert answers(person, at_night=True) == [["animal"]]
    assert answers(frame(human=0.99, height=0.6), at_night=True) == [["human"]]
    outvoted, *_ = NAMING.answer([person, *[frame(raccoon=0.99)] * 5], bool)
    assert (outvoted.species, outvoted.rollup) == ("human", "animal")
