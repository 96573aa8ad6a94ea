"""Renamed species. Labels follow them as they are made current, and the rest follows here."""

import json
from collections.abc import Iterable

from edge_agoe.store.database import Table

_COLUMNS = (
    *(("predictions", "first_species"), ("predictions", "species")),
    *(("observations", "species"), ("alerts", "species"), ("predictions", "checked_species")),
)


class Renames(Table):
    def is_in_use(self, name: str) -> bool:
        """By a label, even one that waits or is overruled, a prediction or the list of species."""
        for table, column in (*_COLUMNS, ("species", "name")):
            if self._db.value(f"select 1 from {table} where {column} = ? limit 1", name):
                return True
        sql = """
            select distinct iif(source = 'ranger', change, 0), name from (
                select change, species as name from labels where not derived
                union select change, value from waiting, json_each(species)
            ) join changes on changes.id = change
            where undone_at is null and (name = ?1 or name in (select old from renames))
        """
        return any(name in self.present([given], at) for at, given in self._db.rows(sql, name))

    def add(self, change: int, old: str, new: str, *, merged: bool) -> None:
        """The station said the same thing under another name, so its first predictions follow."""
        before = []
        for table, column in _COLUMNS:
            before.append(self._db.column(f"select rowid from {table} where {column} = ?", old))
            self._db.write(f"update {table} set {column} = ? where {column} = ?", new, old)
        taxon = self._db.value("select scientific_name from species where name = ?", old)
        self._move_taxon(taxon, old, new)
        if not merged:
            sql = "insert or ignore into coarse_names select ? where ? in coarse_names"
            self._db.write(sql, new, old)
        names = {"old": old, "new": new, "scientific_name": taxon}
        self._db.insert("renames", change=change, **names, before=before, merged=merged)

    def undo(self, change: int) -> None:
        """Later renames may rest on it, so they are undone and made again."""
        sql = "select * from renames where change >= ? order by change"
        renames = list(self._db.named_rows(sql, change))
        if not renames or renames[0]["change"] != change:
            return
        for each in reversed(renames):
            self._take_back(**each)
        for each in renames[1:]:
            self.add(each["change"], each["old"], each["new"], merged=each["merged"])

    def after(self, change: int) -> list[tuple[int, str, str]]:
        """Each later one's change, old name and new name, in order."""
        sql = "select change, old, new from renames where change > ? order by change"
        return self._db.rows(sql, change)

    def latest(self) -> int:
        return int(self._db.value("select max(change) from renames") or 0)

    def present(self, names: Iterable[str], after: int = 0) -> list[str]:
        """What each of these is called now, if it had that name after that change."""
        names = list(names)
        for _, old, new in self.after(after):
            names = [new if name == old else name for name in names]
        return names

    def _take_back(
        self, change: int, old: str, new: str, scientific_name: str | None, before: str, merged: int
    ) -> None:
        """Unless the new name has a use of its own, what was predicted since goes back too."""
        sql = "select 1 from labels where current and not derived and species = ?"
        stays = bool(merged or self._db.value(sql, new))
        for (table, column), rows in zip(_COLUMNS, json.loads(before), strict=True):
            sql = f"""
                update {table} set {column} = ?
                where {column} = ? and (not ? or rowid in (select value from json_each(?)))
            """
            self._db.write(sql, old, new, stays, rows)
        self._move_taxon(scientific_name, None if stays else new, old)
        self._db.write("delete from coarse_names where name = ? and not ?", new, stays)
        self._db.write("delete from renames where change = ?", change)

    def _move_taxon(self, taxon: str | None, source: str | None, target: str) -> None:
        sql = "insert or ignore into species select ?, ?2 where ?2 not null"
        self._db.write(sql, target, taxon)
        self._db.write("delete from species where name = ?", source)
