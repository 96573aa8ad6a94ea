"""The fleet's independent events and species, indexed so that a page reads only what it shows."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, TableClause, delete, func, insert, select

from edge_agoe.server.store.tables import Table, merges, sightings, sites, species, species_days

DAY = 86400
UNDATED = -(10**7) * DAY  # the moment of an event with no capture time

Site = tuple[int, str]  # its survey, and its name


class Sighting(NamedTuple):
    survey: int
    site: str
    species: str
    moment: int  # on the camera's clock
    animals: int | None
    confirmed: int


@dataclass(frozen=True)
class Scope:
    species: Collection[str]
    surveys: Collection[int] | None  # None: the whole fleet's
    days: range  # since 1970

    def where(self) -> list[ColumnElement[bool]]:
        moment = sightings.c.moment
        place = [] if self.surveys is None else [sightings.c.survey.in_(self.surveys)]
        return [*place, moment >= DAY * self.days.start, moment < DAY * self.days.stop]


class Sightings(Table):
    def names(self) -> dict[str, int]:
        """Each species, with the number of surveys that have it."""
        return dict(map(tuple, self._db.execute(select(species).where(species.c.surveys > 0))))

    def count_names(self, gone: Iterable[str], come: Iterable[str]) -> None:
        change = Counter(come)
        change.subtract(gone)
        self._add_to(species, {(name,): [count] for name, count in change.items()})

    def merges(self) -> dict[str, str]:
        return dict(map(tuple, self._db.execute(select(merges).order_by(merges.c.name))))

    def merge(self, name: str, target: str | None) -> None:
        self._db.execute(delete(merges).where(merges.c.name == name))
        if target:
            self._db.execute(insert(merges).values(name=name, target=target))

    def replace(self, names: Mapping[int, Collection[str]], found: Sequence[Sighting]) -> None:
        """All of some surveys, with the `names` of each one's sites."""
        days, own = dict[tuple[Any, ...], list[int]](), sightings.c.survey.in_(names)
        for sign, rows in ((-1, self._db.execute(select(sightings).where(own)).all()), (1, found)):
            for row in rows:
                days.setdefault((row.species, row.moment // DAY), [0, 0])[1 - row.confirmed] += sign
        self._add_to(species_days, days)
        places = [{"survey": survey, "site": site} for survey in names for site in names[survey]]
        for table, new in ((sites, places), (sightings, [each._asdict() for each in found])):
            self._db.execute(delete(table).where(table.c.survey.in_(names)))
            if new:
                self._db.execute(insert(table), new)

    def by_day(self, scope: Scope) -> list[tuple[str, int, int, int]]:
        """A species and a day, with its events that a ranger confirmed, and the others."""
        if scope.surveys is None:
            day, days = species_days.c.day, scope.days
            chosen = species_days.c.species.in_(scope.species), day >= days.start, day < days.stop
            rows = self._db.execute(select(species_days).where(*chosen))
            return [tuple(row) for row in rows if row.confirmed or row.unconfirmed]
        query = select(sightings).where(sightings.c.species.in_(scope.species), *scope.where())
        rows = self._db.execute(query)
        return [(r.species, r.moment // DAY, r.confirmed, 1 - r.confirmed) for r in rows]

    def latest(self, scope: Scope, limit: int) -> list[Sighting]:
        found: list[Sighting] = []
        for name in scope.species:
            query = select(sightings).where(sightings.c.species == name, *scope.where())
            query = query.order_by(sightings.c.moment.desc()).limit(limit)
            found += (Sighting(*row) for row in self._db.execute(query))
        return sorted(found, key=lambda each: (-each.moment, each.species))[:limit]

    def sites(self, scope: Scope, limit: int, *, with_events: bool) -> list[Site]:
        """The first ones, by survey and name."""
        place, found = (sightings.c.survey, sightings.c.site), set[Site]()
        queries = [
            select(*place).where(sightings.c.species == name, *scope.where()).distinct()
            for name in scope.species
        ]
        if not with_events:
            own = [] if scope.surveys is None else [sites.c.survey.in_(scope.surveys)]
            queries = [select(sites).where(*own)]
        for query in queries:
            found.update(
                map(tuple, self._db.execute(query.order_by(*query.selected_columns).limit(limit)))
            )
        return sorted(found)[:limit]

    def at(self, scope: Scope, places: Collection[Site]) -> list[tuple[int, str, str, int, int]]:
        """A site's survey and name and a species, with its events and the moment of the last."""
        keys = sightings.c.survey, sightings.c.site, sightings.c.species
        query = select(*keys, func.count(), func.max(sightings.c.moment)).group_by(*keys)
        query = query.where(keys[0].in_({survey for survey, _ in places}), *scope.where())
        rows = self._db.execute(query.where(keys[2].in_(scope.species)))
        return [(*row,) for row in rows if (row.survey, row.site) in places]

    def _add_to(self, table: TableClause, amounts: Mapping[tuple[Any, ...], list[int]]) -> None:
        """In order of the keys, so that two stations that sync at once cannot deadlock."""
        rows = [(*key, *added) for key, added in sorted(amounts.items()) if any(added)]
        if rows:
            columns, width, new = table.c.keys(), len(next(iter(amounts))), self._insert(table)
            sums = {name: table.c[name] + new.excluded[name] for name in columns[width:]}
            adding = new.on_conflict_do_update(index_elements=columns[:width], set_=sums)
            self._db.execute(adding, [dict(zip(columns, row, strict=True)) for row in rows])
