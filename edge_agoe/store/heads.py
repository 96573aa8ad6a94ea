"""The head's version, and what is stored for fitting it besides the labels.

The head itself is never stored: each process fits its own. The version rises with every write that
would change that fit, so one number tells whether a fitted head or a prediction is out of date.
"""

import json
import math
from collections.abc import Collection

from edge_agoe.records.prediction import PriorState
from edge_agoe.store.database import Database, Table
from edge_agoe.store.facts import Counter, Fact

# In a larger archive, labels may change a species' examples by this share, summed over the species,
# before every prediction is made again. So the passes grow with the logarithm of the labels.
SMALL_ARCHIVE = 5000
TOLERATED_DRIFT = 0.1


class Heads(Table):
    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self._version = Counter(db, "head_version")
        self._minor_versions = Counter(db, "minor_head_versions")  # since the last pass was due
        self._drift = Fact(db, "head_drift", float)
        self.prior_state = Fact[PriorState](db, "season", json.loads, json.dumps)

    def version(self) -> int:
        return self._version.get()

    def due_version(self) -> int:
        """A prediction of an earlier head is to be made again."""
        return self.version() - self._minor_versions.get()

    def advance(self, species: Collection[str] | None = None) -> None:
        """For the store's other tables, when they change what the head is fitted from.

        `species` says that the change is only to one example of each.
        """
        self._version.add(1)
        drift = math.inf if species is None else self._drift_with(species)
        if drift > TOLERATED_DRIFT:
            self.make_all_due()
        else:
            self._drift.set(drift)
            self._minor_versions.add(1)

    def make_all_due(self) -> None:
        self._drift.set(None)
        self._minor_versions.set(None)

    def _drift_with(self, species: Collection[str]) -> float:
        if (self._db.value("select max(image) from predictions") or 0) <= SMALL_ARCHIVE:
            return math.inf
        # The head learns from a sample, in which no species has many more than this limit.
        sql = "select count(*) from (select 1 from labels where species = ? and current limit 500)"
        shares = (1 / max(1, self._db.value(sql, name)) for name in species)
        return (self._drift.get() or 0) + sum(shares)

    def fleet_head(self, model: str) -> bytes | None:
        head: bytes | None = self._db.value("select head from fleet_heads where model = ?", model)
        return head

    def set_fleet_head(self, model: str, head: bytes | None) -> None:
        if head != self.fleet_head(model):
            self._db.write("delete from fleet_heads where model = ?", model)
            if head:
                self._db.insert("fleet_heads", model=model, head=head)
            self.advance()

    def keep_fleet_heads(self, models: Collection[str]) -> None:
        sql = "delete from fleet_heads where model not in (select value from json_each(?))"
        self._db.write(sql, json.dumps(list(models)))
