import sqlite3
from contextlib import closing

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.station.state import open_station
from edge_agoe.store import Store
from edge_agoe.store.schema import VERSION
from tests.site import picture


def pragma(path, text):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"pragma {text}").fetchone()


def test_a_new_database_is_versioned_and_in_wal_mode(tmp_path):
    Store(tmp_path / "db").close()
    assert pragma(tmp_path / "db", "user_version") == (VERSION,)
    assert pragma(tmp_path / "db", "journal_mode") == ("wal",)
    assert pragma(tmp_path / "db", "auto_vacuum") == (2,)


def test_a_database_from_a_newer_version_is_refused(tmp_path):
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
            site.store.sync.failure.set("half done")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        half_done()
    assert site.store.sync.failure.get() is None


@pytest.mark.parametrize("gone", [False, True])
def test_a_station_that_has_lost_its_database_is_never_started_afresh(site, gone):
    site.close()
    (site.state / "station.db-wal").write_bytes(b"the latest labels")
    path = site.state / "station.db"
    path.unlink() if gone else path.write_bytes(b"")
    before = {each: each.stat().st_size for each in site.state.rglob("*")}
    with pytest.raises(Refusal, match="missing or empty"), open_station(site.state, create=True):
        pass
    assert {each: each.stat().st_size for each in site.state.rglob("*")} == before


def test_damage_stops_every_write_and_the_labels_can_still_be_saved(site):
    rows = site.teach(1, 2)
    site.close()
    path = site.state / "station.db"
    with closing(sqlite3.connect(path)) as db:
        ((page,),) = db.execute("select rootpage from sqlite_master where name = 'files_by_image'")
    whole = path.read_bytes()
    damaged = whole[: 4096 * (page - 1)] + bytes(4096) + whole[4096 * page :]
    path.write_bytes(damaged)
    site.put("new.jpg", picture("new"))
    for command in (("watch", site.inbox), ("label", "000.jpg", "--as", "fox")):
        assert "edge-agoe restore" in site.run(*command, check=False).stderr
    assert "is damaged" in site.status()["warnings"][0]
    assert [(row["file"], row["label"]) for row in site.export("--labels-only")] == rows
    assert path.read_bytes() == damaged

    path.write_bytes(whole)
    site.run("watch", site.inbox, "--once")
    assert not (site.state / "station.damaged").exists()
