"""Single facts about the station, by name."""

from edge_agoe.station.store.database import Database


class Facts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, name: str) -> str | None:
        value: str | None = self._db.value("select value from facts where name = ?", name)
        return value

    def __getitem__(self, name: str) -> str:
        value = self.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: str) -> None:
        self._db.write("insert or replace into facts values (?, ?)", name, value)

    def __delitem__(self, name: str) -> None:
        self._db.write("delete from facts where name = ?", name)
