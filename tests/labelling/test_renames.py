"""A rename reaches every use of a name, in any order with whatever else happens."""

import random
import sqlite3
from contextlib import closing

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import add_labels, apply_waiting, rename_species, undo
from edge_agoe.labelling.keywords import label_by_keywords
from edge_agoe.station.files import DATABASE
from edge_agoe.store.labels import Label
from tests.labelling.test_machine_labels import tell
from tests.site import picture


def arrive(site, *names):
    for name in names:
        site.put(name, picture(name))
    site.ingest()


def first_predictions(site):
    return {record.first_prediction for record in site.records()} - {"unknown"}


def test_a_waiting_label_whose_file_has_come_is_applied_under_the_new_name(site):
    site.label_rows([("a.jpg", "fox"), ("b.jpg", "fox")])
    arrive(site, "a.jpg")
    rename_species(site.store, "fox", "red fox")
    arrive(site, "b.jpg")
    apply_waiting(site.store)
    assert site.labels() == {"a.jpg": "red fox", "b.jpg": "red fox"}
    assert site.store.waiting.count() == 0
    undo(site.store)
    assert site.labels() == {"a.jpg": "fox", "b.jpg": "fox"}


def test_a_label_that_comes_back_has_the_new_name_and_one_that_is_undone_goes(site):
    arrive(site, "a.jpg")
    site.label("a.jpg", "fox")
    site.label("a.jpg", "deer")
    rename_species(site.store, "fox", "red fox")
    undo(site.store, 2)
    assert site.labels() == {"a.jpg": "red fox"}
    undo(site.store, 1)
    assert site.labels() == {"a.jpg": None}


def test_a_merge_adds_the_counts_up_and_its_undo_parts_them(site):
    arrive(site, "a.jpg")
    both = Label(frozenset(["buck", "doe"]), {"buck": 1, "doe": 2})
    add_labels(site.store, {1: both}, "test")
    rename_species(site.store, "buck", "doe")
    assert site.store.labels.current(1) == Label(frozenset(["doe"]), {"doe": 3})
    undo(site.store)
    assert site.store.labels.current(1) == both


def test_keywords_that_come_later_take_the_new_name(site):
    arrive(site, "a.jpg", "b.jpg", "c.jpg")
    site.label("a.jpg", "fox")
    rename_species(site.store, "fox", "red fox")
    with site.store.transaction():
        label_by_keywords(site.store, {2: (("Species", "fox"),), 3: (("fox",),)})
    assert set(site.labels().values()) == {"red fox"}


def test_a_group_stays_a_group_under_its_new_name_until_that_is_undone(site):
    tell(site, [("a.jpg", "mammal")])
    rename_species(site.store, "mammal", "beast")
    arrive(site, "a.jpg")
    apply_waiting(site.store)
    assert site.store.labels.coarse_counts() == {"beast": 1}
    undo(site.store)
    tell(site, [("a.jpg", "beast")])
    assert site.store.labels.species_counts() == {"beast": 1}


def test_a_name_that_only_first_predictions_hold_is_renamed(site):
    site.teach(1, 3)
    site.put_scenes(4, 6)
    site.ingest()
    with closing(sqlite3.connect(site.state / DATABASE)) as db, db:
        db.execute("update predictions set first_species = 'dodo' where first_species = 'red bird'")
    rename_species(site.store, "dodo", "pigeon")
    assert first_predictions(site) == {"pigeon", "green bird", "blue bird"}
    with pytest.raises(Refusal, match="dodo"):
        rename_species(site.store, "dodo", "pigeon")


def test_the_first_of_two_renames_can_be_undone(site):
    site.teach(1, 3)
    site.store.metadata.list_species({"red bird": "Cardinalis"})
    site.put_scenes(4, 4)
    site.ingest()
    first = rename_species(site.store, "red bird", "cardinal").change
    site.put_scenes(7, 7)
    site.ingest()
    rename_species(site.store, "cardinal", "redbird")
    assert first_predictions(site) == {"redbird"}
    undo(site.store, first)
    assert (first_predictions(site), site.labels()["000.jpg"]) == ({"red bird"}, "red bird")
    assert site.store.metadata.species_list() == {"red bird": "Cardinalis"}


@pytest.mark.parametrize("seed", range(4))
def test_labels_are_those_of_the_standing_changes_played_in_order(site, seed):
    files, names, rng = ["a.jpg", "b.jpg", "c.jpg"], ["ant", "bee", "cow"], random.Random(seed)
    arrive(site, *files)
    standing = {}
    for _ in range(60):
        one, other = rng.sample(names, 2)
        if standing and rng.random() < 0.3:
            del standing[undo(site.store, rng.choice(list(standing))).id]
        elif one in site.labels().values() and rng.random() < 0.6:
            standing[rename_species(site.store, one, other).change] = one, other
        elif change := site.label(file := rng.choice(files), one).change:
            standing[change] = file, one
        expected = dict.fromkeys(files)
        for what, name in standing.values():
            expected = {f: name if what in (f, now) else now for f, now in expected.items()}
        assert site.labels() == expected
