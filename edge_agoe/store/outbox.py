"""The models and events on their way to the server, and how far the exchange with it has got."""

import json
import secrets
from collections.abc import Collection, Mapping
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


class SurveyOutbox(Table):
    """Which of the survey's rows the server lacks."""

    acknowledged = Fact("sync_survey", str)  # the revision that the server last said it had
    rest = Fact("sync_survey_rest", json.loads, json.dumps)  # from and to, in Unix seconds

    def rows(self) -> dict[tuple[str, int], tuple[bytes | None, int]]:
        """The digest and the revision, by kind and number."""
        return {row[:2]: row[2:] for row in self._db.stream("select * from survey_rows")}

    def revisions(self) -> dict[str, int]:
        """The oldest first."""
        return dict(self._db.rows("select name, number from survey_revisions order by number"))

    def revise(self, digests: Mapping[tuple[str, int], bytes | None], kept: int) -> None:
        number = self._db.insert("survey_revisions", name=secrets.token_hex(8))
        self._db.write("delete from survey_revisions where number <= ?", number - kept)
        for key, digest in digests.items():
            sql = "insert or replace into survey_rows values (?, ?, ?, ?)"
            self._db.write(sql, *key, digest, number)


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
