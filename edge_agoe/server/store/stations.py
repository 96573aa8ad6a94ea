"""The fleet's stations, and the latest report of each."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, case, func, insert, select, update

from edge_agoe.protocol.documents import Health, Report
from edge_agoe.server.store.tables import Table, stations


@dataclass(frozen=True)
class StationRecord:
    id: int
    name: str
    revoked: bool
    public_key: str
    stored_bytes: int
    last_contact: int | None
    report: Report | None
    report_hash: str | None
    identity: str | None

    @property
    def health(self) -> Health | None:
        return self.report.health if self.report else None


class Stations(Table):
    def add(self, name: str, token_hash: str, public_key: str) -> None:
        self._db.execute(
            insert(stations).values(
                name=name, token_hash=token_hash, public_key=public_key, stored_bytes=0, troubled=0
            )
        )

    def set_token(self, station: int, token_hash: str, public_key: str) -> None:
        self._set(station, token_hash=token_hash, public_key=public_key, identity=None)

    def revoke(self, station: int) -> None:
        self._set(station, token_hash=None)

    def record(
        self,
        station: StationRecord,
        report: Report,
        report_hash: str,
        troubled: bool,
        written_at: int | None,
    ) -> None:
        """A station's clock may be wrong, but it wrote the report between its last one and now."""
        bare = report.model_copy(update={"models": [], "images": [], "withdrawn": []})
        now = int(time.time())
        self._set(
            station.id,
            report=bare.model_dump_json(),
            report_hash=report_hash,
            troubled=int(troubled),
            identity=report.identity,
            last_contact=min(now, max(written_at or now, station.last_contact or 0)),
        )

    def charge(self, station: int, size: int) -> None:
        self._set(station, stored_bytes=stations.c.stored_bytes + size)

    def lock(self, station: int) -> StationRecord:
        return self._all(select(stations).where(stations.c.id == station).with_for_update())[0]

    def find(self, **unique: int | str) -> StationRecord | None:
        """By its `id`, `name`, `token_hash` or `public_key`."""
        return next(iter(self._all(select(stations).filter_by(**unique))), None)

    def by_name(self) -> list[StationRecord]:
        return self._all(select(stations).order_by(stations.c.name))

    def active(self) -> list[StationRecord]:
        return [station for station in self.by_name() if not station.revoked]

    def worst_first(self, silent_since: float, skip: int, limit: int) -> list[StationRecord]:
        rank = _rank(silent_since)
        return self._all(select(stations).order_by(rank, stations.c.name).offset(skip).limit(limit))

    def counts(self, silent_since: float) -> tuple[int, ...]:
        """How many need attention, are well, and are revoked."""
        counts = (func.count().filter(_rank(silent_since) == rank) for rank in range(3))
        return tuple(self._db.execute(select(*counts).select_from(stations)).one())

    def _set(self, station: int, **values: object) -> None:
        self._db.execute(update(stations).where(stations.c.id == station).values(values))

    def _all(self, query: Select[Any]) -> list[StationRecord]:
        return [
            StationRecord(
                row.id,
                row.name,
                row.token_hash is None,
                row.public_key,
                row.stored_bytes,
                row.last_contact,
                Report.model_validate_json(row.report) if row.report else None,
                row.report_hash,
                row.identity,
            )
            for row in self._db.execute(query)
        ]


def _rank(silent_since: float) -> ColumnElement[int]:
    silent = stations.c.last_contact.is_(None) | (stations.c.last_contact < int(silent_since))
    return case(
        (stations.c.token_hash.is_(None), 2), (silent | (stations.c.troubled > 0), 0), else_=1
    )
