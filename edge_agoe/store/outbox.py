"""The models on their way to the server, and how far the exchange with it has got."""

from collections.abc import Collection
from dataclasses import astuple, dataclass

from edge_agoe.store.database import Table
from edge_agoe.store.facts import Counter, Fact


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
    """Each model has one row, which a newer head replaces."""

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


class SyncState(Table):
    public_key = Fact("sync_identity", str)  # of the token that the rest is about
    last_contact = Fact("sync_last_contact", str)
    failure = Fact("sync_failure", str)
    report_number = Counter("sync_report")
    images_through = Counter("sync_images_through")  # the last label that was shared
    release = Counter("sync_release")  # the latest that has arrived
    release_refusal = Fact("sync_unusable_release", str)
    waiting_offer = Fact("sync_waiting_offer", str)  # JSON, until the gate judges it

    def start_over(self, public_key: str) -> None:
        """The reports' numbers go on rising, since the server refuses a lower one."""
        self.public_key.set(public_key)
        for text in (self.last_contact, self.release_refusal, self.waiting_offer):
            text.set(None)
        for counter in (self.images_through, self.release):
            counter.set(0)
