import sqlite3
from contextlib import closing

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.station.store import Store
from edge_agoe.station.store.schema import VERSION


def pragma(path, text):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"pragma {text}").fetchone()


def test_a_new_database_is_versioned_and_in_wal_mode(tmp_path):
    Store(tmp_path / "db").close()
    assert pragma(tmp_path / "db", "user_version") == (VERSION,)
    assert pragma(tmp_path / "db", "journal_mode") == ("wal",)
    assert pragma(tmp_path / "db", "auto_vacuum") == (2,)


def test_a_database_from_a_newer_release_is_refused(tmp_path):
    pragma(tmp_path / "db", f"user_version = {VERSION + 1}")
    with pytest.raises(Refusal, match="Upgrade edge-agoe"):
        Store(tmp_path / "db")


def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path):
    (tmp_path / "db").write_bytes(b"damaged" * 1000)
    with pytest.raises(Refusal, match="is damaged"):
        Store(tmp_path / "db")
    assert (tmp_path / "db").read_bytes() == b"damaged" * 1000


def test_a_transaction_that_fails_leaves_nothing(site):
    def half_done():
        with site.store.transaction():
            site.store.facts["half"] = "done"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        half_done()
    assert site.store.facts.get("half") is None
