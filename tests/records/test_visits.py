from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.records.deployment import Deployment
from edge_agoe.records.images import Identification, ImageRecord
from edge_agoe.records.visits import find_visits, identify

CAMERAS = {n: Deployment(n, site=site) for n, site in enumerate("aab")}


def record(species, source="prediction", minute=0, camera=0, confidence=0.6, count=None):
    said = Identification(species, source, count, confidence)
    labels, guess = ((), said) if source == "prediction" else ((said,), None)
    event = 10 * minute + camera
    return ImageRecord(0, "", "", "", 1, 1, camera, event, 60 * minute, "dated", labels, guess)


def words(*records):
    return [(each.species, each.source) for each in identify(records)]


def test_an_event_is_its_best_supported_animal_and_a_ranger_outranks_any_machine():
    guesses = record("empty"), record("fox"), record("fox"), record("cat", confidence=0.9)
    assert words(*guesses) == [("fox", "prediction")]
    assert words(*guesses, record("animal", "machine")) == [("fox", "prediction")]
    assert words(*guesses, record("empty", "ranger")) == [("fox", "prediction")]
    both = record("owl", "ranger"), record("rat", "ranger")
    assert words(*guesses, record("cat", "machine"), *both) == [
        ("owl", "ranger"),
        ("rat", "ranger"),
    ]
    assert words(record("empty", "ranger"), record("empty")) == [("empty", "prediction")]


def test_a_visit_lasts_until_its_species_has_been_gone_from_the_site():
    records = [
        record("fox", minute=0),
        record("fox", "ranger", minute=29, camera=1, count=2),
        record("fox", minute=58),
        record("fox", minute=88),
        record("fox", minute=1, camera=2),
        record("cat", minute=2),
    ]
    visits = find_visits(records, CAMERAS, 30)
    assert [
        (v.site, v.what.species, v.what.source, v.what.count, len(v.records)) for v in visits
    ] == [
        ("a", "fox", "ranger", 2, 3),
        ("b", "fox", "prediction", None, 1),
        ("a", "cat", "prediction", None, 1),
        ("a", "fox", "prediction", None, 1),
    ]


@given(st.lists(st.integers(0, 300), unique=True, min_size=1), st.integers(1, 60))
def test_there_is_one_visit_more_than_there_are_long_gaps(minutes, gap):
    ordered = sorted(minutes)
    gaps = sum(later - earlier >= gap for earlier, later in pairwise(ordered))
    assert len(find_visits([record("fox", minute=m) for m in minutes], CAMERAS, gap)) == gaps + 1
