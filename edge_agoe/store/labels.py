"""Labels, with their whole history. Nothing here deletes one."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from edge_agoe.inference.examples import Example
from edge_agoe.store.database import Table, now
from edge_agoe.store.heads import Heads


@dataclass(frozen=True)
class Label:
    """What an image shows. A machine label is from another model, and may have a confidence."""

    species: frozenset[str]
    counts: Mapping[str, int] = field(default_factory=dict)
    machine: bool = False
    confidence: float | None = None

    def adds_to(self, earlier: "Label") -> bool:
        same = (self.species, self.machine) == (earlier.species, earlier.machine)
        return not (same and self.counts.items() <= earlier.counts.items())


@dataclass(frozen=True)
class Change:
    id: int
    made_at: str
    description: str
    undone_at: str | None
    images: int


class Labels(Table):
    def of(self, image: int) -> frozenset[str]:
        return self.current(image).species

    def current(self, image: int) -> Label:
        sql = "select species, count, machine, confidence from labels where image = ? and current"
        rows = self._db.rows(sql, image)
        machine, confidence = rows[0][2:] if rows else (False, None)
        counts = {species: count for species, count, *_ in rows if count}
        return Label(frozenset(row[0] for row in rows), counts, bool(machine), confidence)

    def images_of(self, species: str) -> list[int]:
        return self._db.column("select image from labels where species = ? and current", species)

    def species_counts(self) -> dict[str, int]:
        sql = "select species, count(*) from labels where current group by 1 order by 2 desc, 1"
        return dict(self._db.rows(sql))

    def learnable_species(self) -> set[str]:
        """Those that some image shows alone."""
        sql = """
            select distinct species from
                (select species from labels where current group by image having count(*) = 1)
        """
        return set(self._db.column(sql))

    def count_images(self, *, machine_only: bool = False) -> int:
        sql = "select count(distinct image) from labels where current and machine >= ?"
        return int(self._db.value(sql, machine_only))

    def examples(self, *, with_copy: bool = False) -> list[Example]:
        """In the order in which they were labelled."""
        sql = """
            select labels.id, image, sha256, event, species, round is null,
                moment, captured_at is not null, machine, evicted
            from labels join images on images.id = image
            where current and not (? and evicted)
            group by image having count(*) = 1 order by labels.id
        """
        return [Example(*row) for row in self._db.stream(sql, with_copy)]

    def any_evicted(self) -> bool:
        sql = "select 1 from labels join images on images.id = image where current and evicted"
        return bool(self._db.value(f"{sql} limit 1"))

    def given_after(self, label: int, limit: int, without: Collection[str]) -> dict[int, int]:
        """Images that a ranger labelled later, and as none of `without`, by their labels' ids."""
        sql = """
            select max(labels.id), image from labels join images on images.id = image
            where current and not machine and not evicted and labels.id > ? group by image
            having not max(species in (select value from json_each(?))) order by 1 limit ?
        """
        return dict(self._db.rows(sql, label, json.dumps(list(without)), limit))

    def open_change(self, description: str) -> int:
        return self._db.insert("changes", made_at=now(), source="ranger", description=description)

    def add(self, change: int, image: int, label: Label) -> None:
        """A species that the image has already keeps its round, and its count if none is given."""
        for name in sorted(label.species):
            self._db.write(
                """
                insert or ignore into labels
                    (change, image, species, machine, confidence, count, round)
                select ?1, ?2, ?3, ?4, ?5, coalesce(?6, max(count) filter (where machine = ?4)),
                    max(round)
                from labels where image = ?2 and +species = ?3 and current
                """,
                *(change, image, name, label.machine, label.confidence, label.counts.get(name)),
            )
        self._mark_current([image])

    def changes(self) -> list[Change]:
        rows = self._db.stream("""
            select id, made_at, description, undone_at,
                (select count(distinct image) from labels where change = changes.id)
            from changes order by id
        """)
        return [Change(*row) for row in rows]

    def last_changed_at(self) -> str | None:
        sql = "select made_at from changes where undone_at is null order by id desc limit 1"
        made_at: str | None = self._db.value(sql)
        return made_at

    def undo(self, change: int) -> None:
        self._db.write("update changes set undone_at = ? where id = ?", now(), change)
        self._mark_current(
            self._db.column("select distinct image from labels where change = ?", change)
        )

    def _mark_current(self, images: Iterable[int]) -> None:
        """Of the changes that are not undone, a ranger's latest wins, or else a machine's."""
        sql = """
            update labels set current = (change, machine) is (
                select change, machine from labels join changes on changes.id = change
                where image = ?1 and undone_at is null order by machine, change desc limit 1
            ) where image = ?1
        """
        for image in images:
            self._db.write(sql, image)
        Heads(self._db).advance()
