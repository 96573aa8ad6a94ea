"""Connecting, migrating, and errors that an operator can read."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, event, exc, func, insert, select

from edge_agoe.errors import Refusal
from edge_agoe.server.rejections import Unavailable
from edge_agoe.server.store import Store
from edge_agoe.server.store.tables import keys

_MIGRATION_LOCK = 0xA60E


class Database:
    """`place` is an SQLite file, or a PostgreSQL URL."""

    def __init__(self, place: Path | str) -> None:
        self._engine = _sqlite(place) if isinstance(place, Path) else _postgresql(place)
        try:
            with self._connection() as connection:
                self.signing_seed = _prepare(connection)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[Store]:
        with self._connection() as connection:
            yield Store(connection)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
            raise  # our own mistakes
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            url = self._engine.url.set(query={})
            raise Unavailable(f"Cannot use the database {url}: {cause}") from error


def _sqlite(path: Path) -> Engine:
    """One connection, whose transactions take the write lock at once, as they may read first."""
    path.touch(0o600)  # it holds the signing key
    engine = sqlalchemy.create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 60, "isolation_level": None},
        pool_size=1,
        max_overflow=0,
    )
    event.listen(engine, "connect", lambda raw, _: raw.execute("pragma foreign_keys = on"))
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("begin immediate"))
    return engine


def _postgresql(text: str) -> Engine:
    wrong = Refusal("--database needs a URL such as postgresql://user:password@host/name.")
    try:
        url = sqlalchemy.make_url(text)
    except (exc.ArgumentError, ValueError) as error:
        raise wrong from error
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise wrong
    return sqlalchemy.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 10},
        pool_size=10,
        pool_pre_ping=True,
    )


def _prepare(connection: Connection) -> bytes:
    """Migrate, and return the signing key's seed. Replicas that start together take turns."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{__package__}:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise Refusal(
            f"The server's database is from a later release ({error}). Upgrade edge-agoe."
        ) from error
    seed: bytes | None = connection.scalar(select(keys.c.seed).where(keys.c.name == "signing"))
    if seed is None:
        seed = secrets.token_bytes(32)
        connection.execute(insert(keys).values(name="signing", seed=seed))
    return seed
