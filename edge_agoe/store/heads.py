"""The head's version, and what is stored for fitting it besides the labels.

The head itself is never stored: each process fits its own. The version rises with every write that
would change that fit, so one number tells whether a fitted head or a prediction is out of date.
"""

import json
from collections.abc import Collection

from edge_agoe.records.prediction import PriorState
from edge_agoe.store.database import AMONG, Table
from edge_agoe.store.facts import Counter, Fact


class Heads(Table):
    _version = Counter("head_version")
    prior_state = Fact[PriorState]("season", json.loads, json.dumps)

    def version(self) -> int:
        return self._version.get()

    def advance(self) -> None:
        """For the store's other tables, when they change what the heads are fitted from."""
        self._version.add(1)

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
        sql = f"delete from fleet_heads where model not {AMONG}"
        self._db.write(sql, models)
