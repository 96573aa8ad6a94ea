"""Single values in the `facts` table. The table that owns each one declares it in its class."""

import json
from collections.abc import Callable
from copy import copy
from typing import Any, Generic, TypeVar

from edge_agoe.store.database import Table

Value = TypeVar("Value")
Bound = TypeVar("Bound", bound="Fact[Any]")


class Fact(Table, Generic[Value]):
    def __init__(
        self, name: str, parse: Callable[[str], Value], dump: Callable[[Value], str] = str
    ) -> None:
        """The name is stored, so it changes only with a migration."""
        self._name, self._parse, self._dump = name, parse, dump

    def __get__(self: Bound, table: Table, _: type) -> Bound:
        """Each table gets a copy that uses its connection."""
        bound = copy(self)
        bound._db = table._db
        return bound

    def get(self) -> Value | None:
        return None if (text := self._text()) is None else self._parse(text)

    def require(self) -> Value:
        """For a fact that `init` has set."""
        return self._parse(self._text())

    def set(self, value: Value | None) -> None:
        """In the transaction that is open, or else in its own. No change needs no write."""
        if (text := None if value is None else self._dump(value)) != self._text():
            with self._db.transaction():
                self._db.write("delete from facts where name = ?", self._name)
                self._db.write("insert into facts select ?, ?2 where ?2 not null", self._name, text)

    def _text(self) -> Any:
        return self._db.value("select value from facts where name = ?", self._name)


def record_fact(name: str, kind: type[Value]) -> Fact[Value]:
    """For a dataclass of plain values, as a JSON object."""
    return Fact(name, lambda text: kind(**json.loads(text)), lambda v: json.dumps(vars(v)))


class Counter(Fact[int]):
    """It is 0 until it is set."""

    def __init__(self, name: str) -> None:
        super().__init__(name, int)

    def get(self) -> int:
        return super().get() or 0

    def add(self, amount: int) -> int:
        with self._db.transaction():
            self.set(total := self.get() + amount)
        return total
