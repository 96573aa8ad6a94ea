"""Single values in the `facts` table. The class that owns each one declares its type."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from edge_agoe.store.database import Database

Value = TypeVar("Value")


@dataclass(frozen=True)
class Fact(Generic[Value]):
    db: Database
    name: str  # stored, so it changes only with a migration
    parse: Callable[[str], Value]
    dump: Callable[[Value], str] = str

    def get(self) -> Value | None:
        text = self.db.value("select value from facts where name = ?", self.name)
        return None if text is None else self.parse(text)

    def require(self) -> Value:
        """For a fact that `init` has set."""
        value = self.get()
        assert value is not None, f"The station has no {self.name}."
        return value

    def set(self, value: Value | None) -> None:
        if value is None:
            self.db.write("delete from facts where name = ?", self.name)
        else:
            self.db.write("insert or replace into facts values (?, ?)", self.name, self.dump(value))


def record_fact(db: Database, name: str, kind: type[Value]) -> Fact[Value]:
    """For a dataclass of plain values, as a JSON object."""
    return Fact(db, name, lambda text: kind(**json.loads(text)), lambda v: json.dumps(vars(v)))


class Counter(Fact[int]):
    """It is 0 until it is set."""

    def __init__(self, db: Database, name: str) -> None:
        super().__init__(db, name, int)

    def get(self) -> int:
        return super().get() or 0

    def add(self, amount: int) -> int:
        self.set(total := self.get() + amount)
        return total
