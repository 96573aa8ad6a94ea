"""Labels, with their whole history. Nothing here deletes one."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from edge_agoe.records.boxes import Box, as_boxes
from edge_agoe.records.examples import Example
from edge_agoe.records.kinds import CANT_TELL, EMPTY
from edge_agoe.records.tags import (
    IDENTIFIED_BY,
    Group,
    Groups,
    as_groups,
    dump_groups,
    flattened,
    gathered,
    updated,
)
from edge_agoe.store.database import Table, now, quoted
from edge_agoe.store.heads import Heads
from edge_agoe.store.predictions import Predictions
from edge_agoe.store.selection import COARSE

_IS_CLASS = f"(species != {quoted(CANT_TELL)} and not {COARSE})"
# A label can be learned from if it is its image's only one, or if a box says which animal it means.
_LEARNABLE = f"""{_IS_CLASS} and (
    boxes != '[]' or not exists (
        select 1 from labels as other
        where other.image = labels.image and other.current and other.id != labels.id
    )
)"""


@dataclass(frozen=True)
class Label:
    """What an image shows. A machine label is from another model, and may have a confidence."""

    species: frozenset[str]
    counts: Mapping[str, int] = field(default_factory=dict)
    machine: bool = False
    confidence: float | None = None
    # A species that is not here leaves its boxes to the detector.
    boxes: Mapping[str, tuple[Box, ...]] = field(default_factory=dict)
    model: str | None = None  # the one that gave a machine label
    tags: Mapping[str, Groups] = field(default_factory=dict)  # by species
    # It was given with all its counts and tags in view, so those that it lacks are taken away.
    is_whole: bool = field(default=False, compare=False)

    @property
    def all_boxes(self) -> list[Box]:
        return [box for boxes in self.boxes.values() for box in boxes]

    def adds_to(self, earlier: "Label") -> bool:
        whole = replace(self.after(earlier), confidence=earlier.confidence, model=earlier.model)
        return whole != earlier

    def after(self, earlier: "Label") -> "Label":
        """Naming an animal, or correcting its name, keeps what else was known of it.

        A ranger takes over a machine's boxes, but does not vouch for its count or its tags.
        """
        gone, come = earlier.species - self.species, self.species - earlier.species - {EMPTY}
        was = dict(zip(come, gone, strict=True)) if len(gone) == len(come) == 1 else {}
        boxes, counts, tags = {}, {}, {}
        for name in self.species:
            old, is_peer = was.get(name, name), self.machine == earlier.machine
            kept = earlier.boxes.get(old) if self.machine <= earlier.machine else None
            if name != EMPTY and (given := self.boxes.get(name, kept)) is not None:
                boxes[name] = given
            carried = is_peer and not self.is_whole and earlier.counts.get(old)
            if count := self.counts.get(name) or carried:
                counts[name] = count
            groups = earlier.tags.get(old, ()) if is_peer else ()
            if (count or None) != earlier.counts.get(old):  # the groups no longer add up to it
                groups = gathered([Group(None, flattened(groups))])
            if old != name:
                groups = updated(groups, (Group(None, {IDENTIFIED_BY: ""}),))
            if self.is_whole:
                gone_tags = flattened(groups).keys() - flattened(self.tags.get(name, ())).keys()
                cleared = dict.fromkeys(gone_tags - {IDENTIFIED_BY}, "")
                groups = updated(groups, (Group(None, cleared),))
            if groups := updated(groups, self.tags.get(name, ())):
                tags[name] = groups
        return replace(self, boxes=boxes, counts=counts, tags=tags)


@dataclass(frozen=True)
class Change:
    id: int
    made_at: str
    description: str
    undone_at: str | None
    images: int
    is_standing: bool  # the daemon adds to it


class Labels(Table):
    def of(self, image: int) -> frozenset[str]:
        return self.current(image).species

    def current(self, image: int) -> Label:
        sql = """
            select species, count, machine, confidence, boxes, model, tags from labels
            where image = ? and current
        """
        rows = self._db.rows(sql, image)
        _, _, machine, confidence, _, model, _ = rows[0] if rows else [None] * 7
        counts = {species: count for species, count, *_ in rows if count}
        boxes = {row[0]: as_boxes(json.loads(row[4])) for row in rows if row[4]}
        species = frozenset(row[0] for row in rows)
        tags = {row[0]: as_groups(json.loads(row[6])) for row in rows if row[6]}
        return Label(species, counts, bool(machine), confidence, boxes, model, tags)

    def images_of(self, species: str) -> list[int]:
        return self._db.column("select image from labels where species = ? and current", species)

    def species_counts(self) -> dict[str, int]:
        """The commonest first, without the labels that name no one class."""
        return self._counts(_IS_CLASS)

    def coarse_counts(self) -> dict[str, int]:
        """Of those that `species_counts` leaves out."""
        return self._counts(f"not {_IS_CLASS}")

    def tag_names(self) -> list[str]:
        sql = """
            select distinct tag.key
            from labels, json_each(tags) as animals, json_each(animals.value, '$[1]') as tag
            where current order by 1
        """
        return self._db.column(sql)

    def learnable_species(self) -> set[str]:
        return set(self._db.column(f"select species from labels where current and {_LEARNABLE}"))

    def count_images(self, *, machine_only: bool = False) -> int:
        sql = "select count(distinct image) from labels where current and machine >= ?"
        return int(self._db.value(sql, machine_only))

    def examples(self, *, with_copy: bool = False) -> list[Example]:
        """In the order in which they were labelled."""
        sql = f"""
            select labels.id, image, sha256, event, species, round is null,
                moment, captured_at is not null, machine, evicted, deployment
            from labels join images on images.id = image
            where current and not (? and evicted) and {_LEARNABLE} order by labels.id
        """
        return [Example(*row) for row in self._db.stream(sql, with_copy)]

    def changed_after(self, place: int, limit: int) -> dict[int, int]:
        """Images whose ranger's label was given or undone later, by their places in that order."""
        sql = """
            select max(place), image from (
                select id as place, image from labels where current and not machine and id > ?1
                union all select place, image from undone where place > ?1
            ) join images on images.id = image where not evicted group by image order by 1 limit ?2
        """
        return dict(self._db.rows(sql, place, limit))

    def ranger_change(self, image: int) -> int:
        """The one that gave its present label, or 0 if no ranger has."""
        sql = "select change from labels where image = ? and current and not machine"
        return int(self._db.value(sql, image) or 0)

    def open_change(self, description: str) -> int:
        return self._db.insert("changes", made_at=now(), source="ranger", description=description)

    def name_change(self, change: int, answer: str) -> None:
        self._db.write("update changes set answer = ? where id = ?", answer, change)

    def change_of(self, answer: str) -> int | None:
        change: int | None = self._db.value("select id from changes where answer = ?", answer)
        return change

    def standing_change(self, source: Literal["teacher", "keywords"], description: str) -> int:
        """One for all that the daemon adds from there. Once it is undone, no later one counts."""
        sql = "select id from changes where source = ? and description = ?"
        values = {"made_at": now(), "source": source, "description": description}
        return int(self._db.value(sql, source, description) or self._db.insert("changes", **values))

    def is_in(self, change: int, image: int) -> bool:
        sql = "select 1 from labels where image = ? and change = ?"
        return bool(self._db.value(sql, image, change))

    def replacements(self, change: int, species: str) -> dict[str, int]:
        """What others have called the images that this change gave that species, in events."""
        sql = """
            select now.species, count(distinct event)
            from labels as said cross join labels as now using (image)
            join images on images.id = image
            where said.change = ?1 and said.species = ?2 and now.current and now.change != ?1
            group by 1
        """
        return dict(self._db.rows(sql, change, species))

    def add(self, change: int, image: int, label: Label) -> None:
        """A species that the image has already keeps its round."""
        label = label.after(self.current(image))
        for name in sorted(label.species):
            self._db.write(
                """
                insert or ignore into labels
                    (change, image, species, machine, confidence, count, boxes, model, tags, round)
                select ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, max(round)
                from labels where image = ?2 and +species = ?3 and current
                """,
                *(change, image, name, label.machine, label.confidence, label.counts.get(name)),
                json.dumps(label.boxes[name]) if name in label.boxes else None,
                *(label.model, dump_groups(label.tags.get(name, ()))),
            )
        self._mark_current([image])
        Heads(self._db).advance()

    def changes(self, number: int | None = None) -> list[Change]:
        """All of them, or only that one."""
        sql = f"""
            select id, made_at, description, undone_at,
                (select count(distinct image) from labels where change = changes.id),
                source != 'ranger'
            from changes {"where id = ?" if number else ""} order by id
        """
        return [Change(*row) for row in self._db.stream(sql, *filter(None, [number]))]

    def last_changed_at(self) -> str | None:
        sql = """
            select made_at from changes where undone_at is null and source = 'ranger'
            order by id desc limit 1
        """
        made_at: str | None = self._db.value(sql)
        return made_at

    def undo(self, change: int) -> None:
        self._db.write("update changes set undone_at = ? where id = ?", now(), change)
        sql = "select image, not min(machine) from labels where change = ? group by image"
        images = dict(self._db.rows(sql, change))
        for image in (image for image, by_ranger in images.items() if by_ranger):
            self._db.write("update sqlite_sequence set seq = seq + 1 where name = 'labels'")
            sql = "insert or replace into undone select ?, seq from sqlite_sequence where name = ?"
            self._db.write(sql, image, "labels")
        self._mark_current(images)
        Heads(self._db).advance()

    def _counts(self, condition: str) -> dict[str, int]:
        sql = f"select species, count(*) from labels where current and {condition} group by 1"
        return dict(self._db.rows(f"{sql} order by 2 desc, 1"))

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
            Predictions(self._db).note_label(image)
