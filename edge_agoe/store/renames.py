"""Renamed species. Their labels are a change like any other, and the rest follows here."""

import json
from collections.abc import Iterable

from edge_agoe.store.database import Table

_COLUMNS = (
    *(("predictions", "first_species"), ("predictions", "species")),
    *(("observations", "species"), ("alerts", "species")),
)


class Renames(Table):
    def add(self, change: int, old: str, new: str) -> None:
        """The station said the same thing under another name, so its first predictions follow."""
        before = []
        for table, column in _COLUMNS:
            before.append(self._db.column(f"select rowid from {table} where {column} = ?", old))
            self._db.write(f"update {table} set {column} = ? where {column} = ?", new, old)
        taxon = self._db.value("select scientific_name from species where name = ?", old)
        self._db.write("insert or ignore into species select ?, ?2 where ?2 not null", new, taxon)
        self._db.write("delete from species where name = ?", old)
        self._db.insert(
            "renames",
            change=change,
            old=old,
            new=new,
            scientific_name=taxon,
            before=json.dumps(before),
        )

    def undo(self, change: int) -> None:
        """It does nothing for a change that was no rename."""
        sql = "select old, new, scientific_name, before from renames where change = ?"
        for old, new, taxon, before in self._db.rows(sql, change):
            for (table, column), rows in zip(_COLUMNS, json.loads(before), strict=True):
                self._db.write(
                    f"""
                    update {table} set {column} = ?
                    where {column} = ? and rowid in (select value from json_each(?))
                    """,
                    *(old, new, json.dumps(rows)),
                )
            self._db.write(
                "insert or ignore into species select ?, ?2 where ?2 not null", old, taxon
            )
            sql = """
                delete from species where name = ?1 and scientific_name = ?2
                and not exists (select 1 from labels where current and species = ?1)
            """
            self._db.write(sql, new, taxon)
            self._db.write("delete from renames where change = ?", change)

    def latest(self) -> int:
        return int(self._db.value("select max(change) from renames") or 0)

    def present(self, names: Iterable[str], after: int = 0) -> list[str]:
        """What each of these is called now, if it had that name after that change."""
        names, sql = list(names), "select old, new from renames where change > ? order by change"
        for old, new in self._db.stream(sql, after):
            names = [new if name == old else name for name in names]
        return names
