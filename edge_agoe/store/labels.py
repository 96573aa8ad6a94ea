"""Labels, with their whole history. Nothing here deletes one."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from edge_agoe.boxes import Box, as_boxes
from edge_agoe.formats.kinds import EMPTY
from edge_agoe.inference.examples import Example
from edge_agoe.store.database import Table, now
from edge_agoe.store.detections import Detections
from edge_agoe.store.heads import Heads
from edge_agoe.store.predictions import Predictions

# A label can be learned from if it is its image's only one, or if a box says which animal it means.
_LEARNABLE = """(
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

    @property
    def all_boxes(self) -> list[Box]:
        return [box for boxes in self.boxes.values() for box in boxes]

    def adds_to(self, earlier: "Label") -> bool:
        same = (self.species, self.machine) == (earlier.species, earlier.machine)
        known = self.counts.items() <= earlier.counts.items()
        return not (same and known and self.boxes.items() <= earlier.boxes.items())

    def boxes_after(self, earlier: "Label") -> Mapping[str, tuple[Box, ...]]:
        """Naming an animal, or correcting its name, keeps its boxes."""
        gone, come = earlier.species - self.species, self.species - earlier.species - {EMPTY}
        renamed = dict(zip(gone, come, strict=True)) if len(gone) == len(come) == 1 else {}
        kept = {renamed.get(name, name): boxes for name, boxes in earlier.boxes.items()}
        return {**(kept if self.machine <= earlier.machine else {}), **self.boxes}


@dataclass(frozen=True)
class Change:
    id: int
    made_at: str
    description: str
    undone_at: str | None
    images: int
    by_teacher: bool


class Labels(Table):
    def of(self, image: int) -> frozenset[str]:
        return self.current(image).species

    def current(self, image: int) -> Label:
        sql = """
            select species, count, machine, confidence, boxes, model from labels
            where image = ? and current
        """
        rows = self._db.rows(sql, image)
        _, _, machine, confidence, _, model = rows[0] if rows else [None] * 6
        counts = {species: count for species, count, *_ in rows if count}
        boxes = {row[0]: as_boxes(json.loads(row[4])) for row in rows if row[4]}
        species = frozenset(row[0] for row in rows)
        return Label(species, counts, bool(machine), confidence, boxes, model)

    def images_of(self, species: str) -> list[int]:
        return self._db.column("select image from labels where species = ? and current", species)

    def species_counts(self) -> dict[str, int]:
        sql = "select species, count(*) from labels where current group by 1 order by 2 desc, 1"
        return dict(self._db.rows(sql))

    def learnable_species(self) -> set[str]:
        return set(self._db.column(f"select species from labels where current and {_LEARNABLE}"))

    def count_images(self, *, machine_only: bool = False) -> int:
        sql = "select count(distinct image) from labels where current and machine >= ?"
        return int(self._db.value(sql, machine_only))

    def examples(self, *, with_copy: bool = False) -> list[Example]:
        """In the order in which they were labelled."""
        sql = f"""
            select labels.id, image, sha256, event, species, round is null,
                moment, captured_at is not null, machine, evicted
            from labels join images on images.id = image
            where current and not (? and evicted) and {_LEARNABLE} order by labels.id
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

    def teachers_change(self, description: str) -> int:
        """One for all of a teacher's labels. Once it is undone, its later ones count no more."""
        sql = "select id from changes where source = 'teacher' and description = ?"
        values = {"made_at": now(), "source": "teacher", "description": description}
        return int(self._db.value(sql, description) or self._db.insert("changes", **values))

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
        """A species that the image has already keeps its round, and its count if none is given."""
        boxes = label.boxes_after(self.current(image))
        for name in sorted(label.species):
            self._db.write(
                """
                insert or ignore into labels
                    (change, image, species, machine, confidence, count, round, boxes, model)
                select ?1, ?2, ?3, ?4, ?5, coalesce(?6, max(count) filter (where machine = ?4)),
                    max(round), ?7, ?8
                from labels where image = ?2 and +species = ?3 and current
                """,
                *(change, image, name, label.machine, label.confidence, label.counts.get(name)),
                json.dumps(boxes[name]) if name in boxes and name != EMPTY else None,
                label.model,
            )
        self._mark_current([image])

    def changes(self) -> list[Change]:
        rows = self._db.stream("""
            select id, made_at, description, undone_at,
                (select count(distinct image) from labels where change = changes.id),
                source = 'teacher'
            from changes order by id
        """)
        return [Change(*row) for row in rows]

    def last_changed_at(self) -> str | None:
        sql = """
            select made_at from changes where undone_at is null and source != 'teacher'
            order by id desc limit 1
        """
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
            ever_empty = "select 1 from labels where image = ? and +species = ? and not machine"
            if self._db.value(ever_empty, image, EMPTY):  # which bears on what is scenery
                Detections(self._db).mark_stale([image], relabelled=True)
            if self._db.value("select 1 from labels where image = ? and boxes is not null", image):
                Predictions(self._db).outdate(image)
        Heads(self._db).advance()
