from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import MetaData, TableClause

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import Report
from edge_agoe.protocol.signing import Token
from edge_agoe.server.store import tables
from edge_agoe.server.store.database import Database
from tests.fleet import small_model
from tests.site import run


@pytest.fixture
def place(tmp_path, storage):
    return storage.get("database", tmp_path / "server.db")


def test_the_migrations_make_the_tables_that_the_code_expects(place):
    with closing(Database(place)) as database, database._connection() as connection:
        (made := MetaData()).reflect(connection)
    expected = [each for each in vars(tables).values() if isinstance(each, TableClause)]
    assert {name: each.c.keys() for name, each in made.tables.items()} == {
        "alembic_version": ["version_num"],
        **{each.name: each.c.keys() for each in expected},
    }


def test_numbers_past_32_bits_are_kept_and_compared(place):
    large, manifest = 2**40, small_model().manifest
    with closing(Database(place)) as database, database.transaction() as store:
        store.stations.add("ridge", "hash", "0" * 64)
        station = store.stations.find(name="ridge")
        store.stations.record(station, Report(station="0" * 64, number=large), "hash", False, large)
        for size in (large, 1):
            store.stations.charge(station.id, size)
        for report in (large, large + 1):
            store.models.put(station.id, manifest, report)
        assert store.stations.lock(station.id).stored_bytes == large + 1
        assert store.models.keys_in(station.id, large + 1) == [manifest.key]
        assert store.stations.counts(large) == (1, 0, 0)


def test_replicas_that_start_together_share_one_key(tmp_path, storage):
    flags = [f"--{name}={value}" for name, value in storage.items()]

    def add(name):
        token = run("server", "add-station", name, "--data", tmp_path, *flags).stdout
        return Token.parse(token).server_key

    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(add, "ab"))) == 1


def test_a_database_from_a_later_version_is_refused(place):
    with closing(Database(place)) as database, database._connection() as connection:
        connection.exec_driver_sql("update alembic_version set version_num = '999'")
    with pytest.raises(Refusal, match="Upgrade edge-agoe"):
        Database(place)
