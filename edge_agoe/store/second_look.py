"""The second look: its models, and which images they have yet to see."""

import json
from collections.abc import Sequence

from edge_agoe.records.boxes import Detection
from edge_agoe.records.prediction import CONTEXT_FRAMES
from edge_agoe.store.database import Database, Table
from edge_agoe.store.facts import Counter, Fact, record_fact
from edge_agoe.store.heads import Heads
from edge_agoe.store.models import Model, ModelFile, Models
from edge_agoe.store.selection import BY_RANGER

# The first two are the conditions of indexes.
_UNLOOKED = "not looked and not fixed"
_MAYBE_PERSON = "person is not 0 and not fixed"
_UNCHECKED = f"{_MAYBE_PERSON} and person is null"


class SecondLookState(Table):
    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self._teacher = record_fact(db, "teacher", ModelFile)
        self._people_detector = record_fact(db, "people_detector", ModelFile)
        # For each of a classifier's outputs, a species and its scientific name. Either may be "".
        self.names = Fact[list[list[str]]](db, "teacher_names", json.loads, json.dumps)
        self.setting = Fact(db, "teacher_setting", str)  # those that `init` last carried out
        self.failure = Fact(db, "teacher_failure", str)
        self.frames_since_round = Counter(
            db, "untaught"
        )  # unlabelled images seen since a round took some

    def teacher(self) -> ModelFile | None:
        return self._teacher.get()

    def teacher_model(self) -> Model | None:
        """Its embeddings are stored as a backbone's are."""
        return Models(self._db).with_file(file.onnx) if (file := self.teacher()) else None

    def set_teacher(self, teacher: ModelFile | None, names: list[list[str]] | None) -> None:
        if (teacher, names) != (self.teacher(), self.names.get()):
            if teacher:
                Models(self._db).add(teacher.onnx, teacher.onnx, None)
            self._teacher.set(teacher)
            self.names.set(names)
            self._db.write("update predictions set looked = 0 where looked")
            Heads(self._db).advance()
        self.failure.set(None)

    def people_detector(self) -> ModelFile | None:
        return self._people_detector.get()

    def set_people_detector(self, detector: ModelFile | None) -> None:
        """What an earlier one found stands."""
        if detector and not self.people_detector():
            self._db.write("update predictions set looked = 0 where looked and person is null")
        self._people_detector.set(detector)
        self.failure.set(None)

    def files(self) -> list[str]:
        return [each.onnx for each in (self.teacher(), self.people_detector()) if each]

    def is_due(self, *, check_all: bool) -> bool:
        """With `check_all`, the people detector sees the images that have no box too."""
        conditions = [_UNLOOKED] * bool(self.files()) + [_UNCHECKED] * self._checks(check_all)
        return any(
            self._db.value(f"select 1 from predictions where {c} limit 1") for c in conditions
        )

    def due(self, limit: int, *, check_all: bool) -> list[int]:
        """The events that alerts wait for, then the labelled images, and then the least sure."""
        alerted = """
            image in (
                select other.id from alerts join images on images.id = alerts.image
                join images as other using (event) where state = 'waiting'
            )
        """
        checks = self._checks(check_all)
        for condition in (
            *[f"{alerted} and +person is null and not fixed"] * checks,
            "image in (select image from labels where current) and not +looked and not fixed",
            f"{_UNLOOKED} order by coalesce(confidence, 0), image",
            *[_UNCHECKED] * checks,
        ):
            sql = f"select image from predictions where {condition} limit ?"
            if self.files() and (images := self._db.column(sql, limit)):
                return images
        return []

    def count_due(self) -> int:
        sql = f"select count(*) from predictions where {_UNLOOKED}"
        return int(self._db.value(sql)) if self.files() else 0

    def any_labelled_due(self) -> bool:
        sql = f"select 1 from labels join predictions using (image) where current and {_UNLOOKED}"
        return bool(self._db.value(f"{sql} limit 1"))

    def unlabelled(self, limit: int) -> list[tuple[int, int]]:
        """Among so many of the newest images, those seen and not labelled, with their events."""
        sql = """
            select image, event from (select * from predictions order by image desc limit ?) as last
            join images on images.id = image where looked and not fixed
                and not exists (select 1 from labels where image = last.image and current)
            order by image
        """
        return self._db.rows(sql, limit) if self.teacher() else []

    def mark(self, image: int) -> None:
        """Its prediction is then out of date, and so are those that have it as context."""
        self._db.write("update predictions set looked = 1, head = 0 where image = ?", image)
        sql = """
            update predictions set head = 0 where looked and image in (
                select later.id from images as this join images as later using (event)
                where this.id = ? and (later.moment, later.id) > (this.moment, this.id)
                order by later.moment, later.id limit ?
            )
        """
        self._db.write(sql, image, CONTEXT_FRAMES)

    def is_checked(self, image: int) -> bool:
        return self._db.value("select person from predictions where image = ?", image) is not None

    def put_check(self, image: int, found: Sequence[Detection] | None) -> None:
        """If the people detector failed, the image may show anyone."""
        person = found is None or any(each.kind == "human" for each in found)
        self._db.write("update predictions set person = ? where image = ?", person, image)
        sql = "update detections set checked = ? where image = ?"
        self._db.write(sql, json.dumps(found or []), image)

    def events_with_people(self, within: int | None = None) -> set[int]:
        """Those with a frame that may show one, as no ranger or check has said that it does not."""
        scope = "true" if within is None else f"event = {within:d}"
        condition = _MAYBE_PERSON if self._checks(True) else f"{_MAYBE_PERSON} and person = 1"
        sql = f"""
            select distinct event from predictions join images on images.id = image
            where {condition} and not {BY_RANGER} and {scope}
        """
        return set(self._db.column(sql))

    def events_found_with_people(self) -> set[int]:
        sql = f"""
            select event from predictions join images on images.id = image
            where {_MAYBE_PERSON} and person = 1 and not {BY_RANGER}
        """
        return set(self._db.column(sql))

    def unchecked(self, images: Sequence[int]) -> set[int]:
        sql = f"""
            select image from predictions join images on images.id = image
            where image in (select value from json_each(?)) and person is null and not {BY_RANGER}
        """
        return set(self._db.column(sql, json.dumps(images)) if self.people_detector() else ())

    def awaits_check(self, event: int) -> bool:
        sql = f"""
            select 1 from images cross join predictions on images.id = image
            where event = ? and {_UNCHECKED} and not {BY_RANGER} limit 1
        """
        return self._checks(True) and bool(self._db.value(sql, event))

    def count_unchecked(self) -> int:
        sql = f"select count(*) from predictions where {_UNCHECKED}"
        return int(self._db.value(sql)) if self._checks(True) else 0

    def _checks(self, check_all: bool) -> bool:
        return check_all and self.people_detector() is not None
