"""How far the exchange with the server has got."""

from edge_agoe.store.database import Database
from edge_agoe.store.facts import Counter, Fact


class SyncState:
    def __init__(self, db: Database) -> None:
        self.public_key = Fact(db, "sync_identity", str)  # of the token that the rest is about
        self.last_contact = Fact(db, "sync_last_contact", str)
        self.failure = Fact(db, "sync_failure", str)
        self.report_number = Counter(db, "sync_report")
        self.images_through = Counter(db, "sync_images_through")  # the last label that was shared
        self.release = Counter(db, "sync_release")  # the latest that has arrived
        self.release_refusal = Fact(db, "sync_unusable_release", str)
        self.waiting_offer = Fact(db, "sync_waiting_offer", str)  # JSON, until the gate judges it

    def start_over(self, public_key: str) -> None:
        """The reports' numbers go on rising, since the server refuses a lower one."""
        self.public_key.set(public_key)
        for text in (self.last_contact, self.release_refusal, self.waiting_offer):
            text.set(None)
        for counter in (self.images_through, self.release):
            counter.set(0)
