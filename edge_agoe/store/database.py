"""The connection: durable transactions, one writer at a time, and errors that a user can read."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from edge_agoe.errors import Refusal
from edge_agoe.locks import exclusive
from edge_agoe.store.schema import VERSION, migration

AMONG = "in (select value from json_each(?))"  # for a parameter that is a collection
DAMAGE_NOTE = "station.damaged"

_BUSY_SECONDS = 60
_PLAIN = int, str, float, bytes, type(None)
_BULKY = {"copies", "crops", "embeddings", "crop_embeddings"}
_as_json = json.JSONEncoder(separators=(",", ":"), default=list).encode


class StoreError(Refusal):
    pass


class DamagedDatabase(StoreError):
    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(
            f"{path} is damaged: {fault}. Nothing more is written to it. Save what `edge-agoe "
            "export --labels-only` can still read, then use `edge-agoe restore`."
        )


class Database:
    def __init__(self, path: Path, *, alone: bool = False) -> None:
        """`alone` shuts out every other connection, and so needs no room for a shared index."""
        self._path = path
        self._damage_note = path.with_name(DAMAGE_NOTE)
        self._write_lock = path.with_name("write.lock")
        self._reader: sqlite3.Connection | None = None
        self._reading = threading.Lock()
        with self._explained():
            self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
            try:
                if alone:
                    self._db.execute("pragma locking_mode = exclusive")
                self._prepare()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        with self._reading:
            if self._reader:
                self._reader.close()
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Inside another, it is a part of that one."""
        if self._db.in_transaction:
            yield
            return
        if damage := self.known_damage():
            raise damage
        # SQLite before 3.51.3 can lose a write that races a WAL checkpoint. Checkpoints run inside
        # commits, so a lock around each transaction keeps the two apart.
        with self._explained(), exclusive(self._write_lock):
            self._db.execute("begin immediate")
            try:
                yield
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise

    def write(self, sql: str, *parameters: object) -> None:
        assert self._db.in_transaction, "write outside store.transaction()"
        self._db.execute(sql, _bound(parameters))

    def insert(self, table: str, **values: object) -> int:
        marks = ", ".join("?" * len(values))
        self.write(f"insert into {table} ({', '.join(values)}) values ({marks})", *values.values())
        return int(self.value("select last_insert_rowid()"))

    def stream(self, sql: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        with self._explained():
            # If the reader stops early, `yield from` would close the cursor too late, and fail.
            for row in self._db.execute(sql, _bound(parameters)):  # noqa: UP028
                yield row

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return list(self.stream(sql, *parameters))

    def named_rows(self, sql: str, *parameters: object) -> Iterator[sqlite3.Row]:
        """As `stream`, to be read by the columns' names."""
        with self._explained():
            cursor = self._db.execute(sql, _bound(parameters))
            cursor.row_factory = sqlite3.Row
            for row in cursor:  # noqa: UP028
                yield row

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.stream(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        """The one value that the query selects, or None."""
        return next(iter(self.column(sql, *parameters)), None)

    def exists_from_any_thread(self, sql: str, *parameters: object) -> bool:
        """Whether the query selects anything that has been committed."""
        with self._reading, self._explained():
            self._reader = self._reader or sqlite3.connect(
                self._path, timeout=_BUSY_SECONDS, check_same_thread=False
            )
            return bool(self._reader.execute(sql, _bound(parameters)).fetchall())

    def used_bytes(self) -> int:
        """The file may be larger, by pages that are free to be used again."""
        pages = self.value("pragma page_count") - self.value("pragma freelist_count")
        return int(pages * self.value("pragma page_size"))

    def shrink_to(self, size: int) -> None:
        """Give free pages back to the disk, but no more than it takes: each is a page moved."""
        excess = self.value("pragma page_count") - size // self.value("pragma page_size")
        for _ in range(min(excess, self.value("pragma freelist_count"))):
            self.write("pragma incremental_vacuum(1)")

    def first_fault(self, table: str | None = None) -> str | None:
        """Reads the whole table, or the whole file."""
        verdict = str(self.value(f"pragma quick_check({table or 1})"))
        return None if verdict == "ok" else verdict.splitlines()[:2][-1]

    def known_damage(self) -> DamagedDatabase | None:
        if not self._damage_note.exists():
            return None
        return DamagedDatabase(self._path, self._damage_note.read_text() or "SQLite found a fault")

    def require_whole(self) -> None:
        """The tables of pixels are most of the file, so they are read only after known damage."""
        tables = self.column("select name from sqlite_master where type = 'table'")
        for table in [None] if self.known_damage() else sorted(set(tables) - _BULKY):
            if fault := self.first_fault(table):
                raise self._noted(fault)
        self._damage_note.unlink(missing_ok=True)

    def copy_to(self, target: Path, at_that_moment: Callable[[], None]) -> None:
        """Copy the database as it is during `at_that_moment`, when other writers must wait."""
        try:
            with self._explained(), exclusive(self._write_lock):
                self._db.execute("begin")
                self.value("select count(*) from facts")
                at_that_moment()
            if fault := self.first_fault():
                raise self._noted(fault)
            with closing(sqlite3.connect(target)) as copy:
                copy.execute("pragma locking_mode = exclusive")  # a share may have no shared memory
                copy.execute("pragma journal_mode = off")
                self._db.backup(copy)
        except sqlite3.Error as error:
            raise Refusal(
                f"Cannot write {target}: {error}. Check its free space. FAT32 holds no file over "
                "4 GiB."
            ) from error
        finally:
            self._db.rollback()

    def _prepare(self) -> None:
        self._db.execute("pragma synchronous = full")
        self._db.execute("pragma foreign_keys = on")
        self._db.execute("pragma secure_delete = fast")  # Debian's writes zeros over all that goes
        self._db.execute(f"pragma journal_size_limit = {8 * 2**20}")
        version = self.value("pragma user_version")
        if version > VERSION:
            raise Refusal(
                f"{self._path} has format {version}, and this edge-agoe reads up to {VERSION}. "
                "Upgrade edge-agoe."
            )
        if version < VERSION:
            with exclusive(self._write_lock):
                # Only an empty file can take this, and without it no space is ever given back.
                self._db.execute("pragma auto_vacuum = incremental")
                self._db.execute("pragma journal_mode = wal")
                while (version := self.value("pragma user_version")) < VERSION:
                    self._db.executescript(migration(version + 1))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise StoreError(
                f"Cannot use {self._path}: {error}. Check the disk's free space and the folder's "
                "permissions."
            ) from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses are our own mistakes
                raise
            raise self._noted(str(error)) from error

    def _noted(self, fault: str) -> DamagedDatabase:
        """A write to a damaged file can spread the damage, so every process is told."""
        with suppress(OSError):
            self._damage_note.write_text(fault)
        return DamagedDatabase(self._path, fault)


class Table:
    """The queries on one subject."""

    def __init__(self, db: Database) -> None:
        self._db = db


def now() -> str:
    """For people to read. Order always comes from row ids, because a field clock can jump."""
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def quoted(constant: str) -> str:
    return "'" + constant.replace("'", "''") + "'"


def _bound(parameters: Sequence[object]) -> list[object]:
    """A collection goes in as JSON."""
    return [p if isinstance(p, _PLAIN) else _as_json(p) for p in parameters]
