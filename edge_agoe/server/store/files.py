"""Which files the server has, and the pieces of those on their way."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, TableClause, delete, insert, select, update

from edge_agoe.protocol.documents import File
from edge_agoe.server.store.tables import Table, files, needs, pieces


@dataclass(frozen=True)
class Need:
    size: int
    held: int


class Files(Table):
    def add(self, file: File) -> None:
        """Two stations may finish the same file at once."""
        self._db.execute(self._insert(files).values(file.model_dump()).on_conflict_do_nothing())

    def size(self, sha256: str) -> int | None:
        size: int | None = self._db.scalar(select(files.c.size).where(files.c.sha256 == sha256))
        return size

    def lacking(self, named: Sequence[File]) -> list[File]:
        query = select(files.c.sha256).where(files.c.sha256.in_([file.sha256 for file in named]))
        held = set(self._db.scalars(query))
        return [file for file in named if file.sha256 not in held]

    def needs(self, station: int) -> dict[str, Need]:
        """Less those that another station has sent since."""
        sent = select(files.c.sha256).where(files.c.sha256 == needs.c.sha256).exists()
        rows = self._db.execute(select(needs).where(needs.c.station == station, ~sent))
        return {row.sha256: Need(row.size, row.held) for row in rows}

    def need(self, station: int, sha256: str) -> Need | None:
        query = select(needs.c.size, needs.c.held).where(_of(needs, station, sha256))
        return next((Need(*row) for row in self._db.execute(query)), None)

    def expect(self, station: int, wanted: Sequence[File]) -> None:
        """Expect these and no others. One that was already expected keeps its pieces."""
        query = select(needs.c.sha256, needs.c.size).where(needs.c.station == station)
        before = {File(sha256=sha256, size=size) for sha256, size in self._db.execute(query)}
        for file in before.difference(wanted):
            self.forget(station, file.sha256)
        if new := [f.model_dump() | {"station": station, "held": 0} for f in set(wanted) - before]:
            self._db.execute(insert(needs), new)

    def append(self, station: int, sha256: str, start: int, data: bytes) -> None:
        piece = {"station": station, "sha256": sha256, "start": start, "data": data}
        self._db.execute(insert(pieces), piece)
        self._hold(station, sha256, start + len(data))

    def pieces(self, station: int, sha256: str) -> list[bytes]:
        query = select(pieces.c.data).where(_of(pieces, station, sha256)).order_by(pieces.c.start)
        return list(self._db.scalars(query))

    def restart(self, station: int, sha256: str) -> None:
        self._db.execute(delete(pieces).where(_of(pieces, station, sha256)))
        self._hold(station, sha256, 0)

    def forget(self, station: int, sha256: str) -> None:
        for table in (pieces, needs):
            self._db.execute(delete(table).where(_of(table, station, sha256)))

    def _hold(self, station: int, sha256: str, held: int) -> None:
        self._db.execute(update(needs).where(_of(needs, station, sha256)).values(held=held))


def _of(table: TableClause, station: int, sha256: str) -> ColumnElement[bool]:
    return (table.c.station == station) & (table.c.sha256 == sha256)
