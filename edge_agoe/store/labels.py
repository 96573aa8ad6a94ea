"""Labels, with their whole history. Nothing here deletes one that was given.

An image's current label is a function of its labels that are not undone and of the renames. Where
that differs from what was given, it has rows of its own, which are marked as derived.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from operator import itemgetter
from sqlite3 import Row
from typing import Literal

from edge_agoe.records.boxes import Box, as_boxes
from edge_agoe.records.examples import Example
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, PEOPLE, VEHICLE
from edge_agoe.records.tags import (
    IDENTIFIED_BY,
    Group,
    Groups,
    as_groups,
    flattened,
    gathered,
    updated,
)
from edge_agoe.store.database import Table, now, quoted
from edge_agoe.store.heads import Heads
from edge_agoe.store.predictions import Predictions
from edge_agoe.store.renames import Renames
from edge_agoe.store.selection import COARSE
from edge_agoe.store.taxa import lies_within

_IS_CLASS = f"(species != {quoted(CANT_TELL)} and not {COARSE})"
# A label can be learned from if it is its image's only one, or if a box says which animal it means.
_LEARNABLE = f"""{_IS_CLASS} and (
    boxes != '[]' or not exists (
        select 1 from labels as other
        where other.image = labels.image and other.current and other.id != labels.id
    )
)"""
_LIES_WITHIN = f"select {lies_within('?1', '?2')}"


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

    def renamed(self, old: str, new: str) -> "Label":
        """If it has both, their animals add up."""
        counts, boxes, tags = Counter(self.counts), dict(self.boxes), dict(self.tags)
        counts[new] += counts.pop(old, 0)
        if old in boxes:
            boxes[new] = boxes.pop(old) + boxes.get(new, ())
        if old in tags:
            tags[new] = gathered(tags.pop(old) + tags.get(new, ()))
        species = self.species - {old} | {new}
        return replace(self, species=species, counts=dict(+counts), boxes=boxes, tags=tags)

    def taking(self, names: Sequence[str], other: "Label") -> "Label":
        """With those species of the other, and all that it says of them."""
        return replace(
            other,
            species=self.species | {*names},
            counts={**self.counts, **{n: other.counts[n] for n in names if n in other.counts}},
            boxes={**self.boxes, **{n: other.boxes[n] for n in names if n in other.boxes}},
            tags={**self.tags, **{n: other.tags[n] for n in names if n in other.tags}},
        )

    def adds_to(self, earlier: "Label") -> bool:
        whole = replace(self.after(earlier), confidence=earlier.confidence, model=earlier.model)
        return whole != earlier

    def after(self, earlier: "Label") -> "Label":
        """Naming an animal, or correcting its name, keeps what else was known of it.

        A ranger takes over a machine's boxes, but does not vouch for its count or its tags.
        """
        gone, come = earlier.species - self.species, self.species - earlier.species - {EMPTY}
        gone = gone & {ANIMAL} or gone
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
        sql = "select * from labels where image = ? and current"
        return _label(self._db.named_rows(sql, image))

    def last_given(self, image: int) -> Label:
        """As `current`, but a coarse name stays as it was given."""
        return history[-1][1] if (history := self._history(image)) else Label(frozenset())

    def lies_within(self, fine: str, coarse: str) -> bool:
        return bool(self._db.value(_LIES_WITHIN, fine, coarse))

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

    def count_learned(self) -> int:
        """The current labels that a round has taken up."""
        return int(self._db.value("select count(round) from labels where current"))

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
        """What rangers have called the images that this change gave that species, in events."""
        sql = """
            select now.species, count(distinct event)
            from labels as said cross join labels as now using (image)
            join images on images.id = image
            where said.change = ?1 and said.species = ?2 and now.current and not now.machine
            group by 1
        """
        return dict(self._db.rows(sql, change, species))

    def add(self, change: int, image: int, label: Label) -> None:
        self._insert(change, image, label.after(self.current(image)), self._rounds(image))
        self._mark_current([image])

    def rename(self, change: int, old: str, new: str) -> None:
        """With the predictions, the list of species and all the labels that come back or wait."""
        renames = Renames(self._db)
        renames.add(change, old, new, merged=renames.is_in_use(new))
        sql = "select image from labels where species = ? group by image order by max(id)"
        self._mark_current(self._db.column(sql, old))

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
        sql = """
            select image, not min(machine) from labels
            where change = ?1 or ?1 in (select change from renames) and derived group by image
        """
        images = dict(self._db.rows(sql, change))
        Renames(self._db).undo(change)
        for image in (image for image, by_ranger in images.items() if by_ranger):
            self._db.write("update sqlite_sequence set seq = seq + 1 where name = 'labels'")
            sql = "insert or replace into undone select ?, seq from sqlite_sequence where name = ?"
            self._db.write(sql, image, "labels")
        self._mark_current(images)

    def _counts(self, condition: str) -> dict[str, int]:
        sql = f"select species, count(*) from labels where current and {condition} group by 1"
        return dict(self._db.rows(f"{sql} order by 2 desc, 1"))

    def _rounds(self, image: int) -> dict[str, int | None]:
        """A species that the image has already keeps the round that took it up."""
        sql = "select species, round from labels where image = ? and current"
        return dict(self._db.rows(sql, image))

    def _insert(
        self,
        change: int,
        image: int,
        label: Label,
        rounds: Mapping[str, int | None],
        *,
        derived: bool = False,
    ) -> None:
        for name in sorted(label.species):
            self._db.write(
                """
                insert or ignore into labels (
                    change, image, species, machine, confidence, count, boxes, model, tags,
                    round, derived
                ) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                """,
                *(change, image, name, label.machine, label.confidence, label.counts.get(name)),
                label.boxes.get(name),
                *(label.model, label.tags.get(name) or None, rounds.get(name), derived),
            )

    def _history(self, image: int) -> list[tuple[int, Label]]:
        """Its labels that are not undone, with machines' first, under their present names.

        Each comes with its change, or with the last that renamed it. The daemon's changes go on
        taking labels, so they follow the earlier renames too.
        """
        sql = """
            select labels.*, iif(source = 'ranger', change, 0) as given_at
            from labels join changes on changes.id = change
            where image = ? and not derived and undone_at is null order by machine desc, change
        """
        history, key = [], itemgetter("change", "given_at", "machine")
        for (change, given_at, _), rows in groupby(list(self._db.named_rows(sql, image)), key):
            label, named_by = _label(rows), change
            for rename, old, new in Renames(self._db).after(given_at):
                if old in label.species:
                    label, named_by = label.renamed(old, new), rename
            history.append((named_by, label))
        return history

    def _mark_current(self, images: Iterable[int]) -> None:
        """A ranger's latest wins, or else a machine's, with any finer names that it came after."""
        for image in images:
            change, label = 0, Label(frozenset())
            for named_by, later in self._history(image):
                change, label = named_by, self._refined(later, label) if later.machine else later
            rounds = self._rounds(image)
            self._db.write("delete from labels where image = ? and derived", image)
            self._insert(change, image, label, rounds, derived=True)  # those that it lacks
            sql = """
                update labels set current = (change, machine) is (?, ?)
                    and species in (select value from json_each(?)) where image = ?
            """
            self._db.write(sql, change, label.machine, label.species, image)
            Predictions(self._db).note_label(
                image, by_ranger=bool(label.species) and not label.machine
            )
        Heads(self._db).advance()

    def _refined(self, label: Label, earlier: Label) -> Label:
        """Of two machines that agree, one may name the species, and the other find the rest."""
        if any(self.lies_within(*pair) for pair in product(label.species, earlier.species)):
            beside = sorted(earlier.species & {VEHICLE, *PEOPLE} - label.species)
            return label.taking(beside, earlier) if beside else label
        for vague in sorted(label.species):
            others = sorted(earlier.species - label.species)
            if names := [name for name in others if self.lies_within(name, vague)]:
                rest = replace(label, species=label.species - {vague})
                label = label.renamed(vague, *names) if len(names) == 1 else rest
                label = label.taking(names, earlier)
        return label


def _label(stored: Iterable[Row]) -> Label:
    """From its rows, of which each species has one."""
    rows = {row["species"]: row for row in stored}
    if not (first := next(iter(rows.values()), None)):
        return Label(frozenset())
    return Label(
        species=frozenset(rows),
        counts={name: row["count"] for name, row in rows.items() if row["count"]},
        machine=bool(first["machine"]),
        confidence=first["confidence"],
        boxes={n: as_boxes(json.loads(row["boxes"])) for n, row in rows.items() if row["boxes"]},
        model=first["model"],
        tags={n: as_groups(json.loads(row["tags"])) for n, row in rows.items() if row["tags"]},
    )
