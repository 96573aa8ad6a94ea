from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from edge_agoe.errors import Refusal
from edge_agoe.protocol.signing import Token
from edge_agoe.server.store.database import Database
from edge_agoe.server.store.tables import metadata
from tests.site import run


@pytest.fixture
def place(tmp_path, storage):
    return storage.get("database", tmp_path / "server.db")


def test_the_migrations_make_the_tables_that_the_code_expects(place):
    with closing(Database(place)) as database, database._connection() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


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
