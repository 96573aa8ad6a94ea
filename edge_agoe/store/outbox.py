"""Models on their way to the server. Each has one row, which a newer head replaces."""

from collections.abc import Collection
from dataclasses import astuple, dataclass

from edge_agoe.store.database import Table


@dataclass(frozen=True)
class OutboxEntry:
    model: str
    head_version: int
    key: str
    manifest: str  # JSON
    head: bytes | None
    fleet_head: bytes | None
    sent: bool = False


class Outbox(Table):
    def put(self, entry: OutboxEntry) -> None:
        sql = "insert or replace into outbox values (null, ?, ?, ?, ?, ?, ?, ?)"
        self._db.write(sql, *astuple(entry))

    def entries(self) -> list[OutboxEntry]:
        """The newest first."""
        rows = self._db.stream("""
            select model, revision, key, manifest, head, fleet_head, sent
            from outbox order by id desc
        """)
        return [OutboxEntry(*row) for row in rows]

    def unsent_models(self) -> list[str]:
        return self._db.column("select model from outbox where not sent")

    def mark_sent(self, keys: Collection[str]) -> None:
        for key in keys:
            self._db.write("update outbox set sent = 1 where key = ?", key)

    def mark_all_unsent(self) -> None:
        self._db.write("update outbox set sent = 0")

    def remove(self, model: str) -> None:
        self._db.write("delete from outbox where model = ?", model)
