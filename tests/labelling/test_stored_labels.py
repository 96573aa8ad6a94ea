"""Labels as format 10 stored them."""

import sqlite3
from contextlib import closing

import pytest

from edge_agoe.labelling.changes import undo
from edge_agoe.store import Store
from edge_agoe.store.database import migration

ROWS = """
    insert into images (id, sha256, folder, file, arrived_at)
    select value, value, '/data/card', 'north/' || value || '.jpg', ''
    from json_each('[1, 2, 3, 4, 5, 6]');
    insert into changes (id, made_at, source, description) values
        (1, '', 'keywords', 'keywords in images'), (2, '', 'ranger', '--from north'),
        (3, '', 'ranger', '--from 3.jpg'), (4, '', 'ranger', '--from labels.csv'),
        (5, '', 'ranger', '--from card'), (6, '', 'ranger', 'rename fox to vixen');
    insert into labels (change, image, species, current, tags) values
        (1, 1, 'fox', 0, null), (2, 2, 'owl', 1, null), (3, 3, 'owl', 1, null),
        (1, 4, 'owl', 0, null), (4, 4, 'fox', 0, null),
        (5, 5, 'owl', 1, '[[null, {"identified_by": "Ranger 1"}]]'),
        (6, 1, 'vixen', 1, null), (6, 4, 'vixen', 1, null);
    insert into renames values (6, 'fox', 'vixen', null, '[[], [], [], []]');
    insert into waiting (change, name, last_part, sha256, species, after_file) values
        (4, '6.jpg', '6.jpg', '', '["fox"]', 0), (6, '6.jpg', '6.jpg', '', '["vixen"]', 0);
"""


@pytest.fixture
def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "station.db")) as db:
        db.executescript("".join(map(migration, range(1, 11))) + ROWS)
    with closing(Store(tmp_path / "station.db")) as store:
        yield store


def labels(store):
    return [(*each.species, each.machine) for each in map(store.labels.current, range(1, 6))]


def test_keywords_become_machine_labels_and_sheets_and_packages_stay_a_rangers(store):
    keywords = [("vixen", True), ("owl", True), ("owl", True)]
    assert labels(store) == [*keywords, ("vixen", False), ("owl", False)]


def test_a_renamed_label_goes_with_its_own_change_and_waits_only_once(store):
    assert store.waiting.count() == 1
    undo(store, 4)
    undo(store, 6)
    assert labels(store)[::3] == [("fox", True), ("owl", True)]
