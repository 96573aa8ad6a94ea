"""The second look: its models, and which images they have yet to see."""

import json
import math
from collections.abc import Sequence

from edge_agoe.records.boxes import Detection
from edge_agoe.records.kinds import EMPTY
from edge_agoe.store.database import AMONG, Table, quoted
from edge_agoe.store.facts import Counter, Fact, record_fact
from edge_agoe.store.heads import Heads
from edge_agoe.store.models import Model, ModelFile, Models
from edge_agoe.store.selection import BY_RANGER
from edge_agoe.store.zero_shot import ZeroShot

# These two are the conditions of indexes.
AWAITS_SECOND_LOOK = "not second_look_done and not evicted and failure is null"
_UNCHECKED = "person is null and not evicted and failure is null"
# The events that may raise an alert, or that one waits for.
_URGENT = f"""
    event in (
        select event from images where id in (
            select image from alerts where state = 'waiting' union all
            select image from alert_candidates cross join predictions using (image)
            where species != {quoted(EMPTY)}
        )
    )
"""


class SecondLookState(Table):
    _teacher = record_fact("teacher", ModelFile)
    _people_detector = record_fact("people_detector", ModelFile)
    # For each of a classifier's outputs, a species and its scientific name. Either may be "".
    names = Fact[list[list[str]]]("teacher_names", json.loads, json.dumps)
    setting = Fact("teacher_setting", str)  # those that `init` last carried out
    failure = Fact("teacher_failure", str)
    frames_since_round = Counter("frames_since_round")  # unlabelled ones, now seen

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
            self._db.write("update images set second_look_done = 0 where second_look_done")
            Heads(self._db).advance()
        self.failure.set(None)

    def people_detector(self) -> ModelFile | None:
        return self._people_detector.get()

    def set_people_detector(self, detector: ModelFile | None) -> None:
        """What an earlier one found stands."""
        if detector and not self.people_detector():
            self._db.write("update images set second_look_done = 0 where person is null")
        self._people_detector.set(detector)
        self.failure.set(None)

    def files(self) -> list[str]:
        files = self.teacher(), self.people_detector(), ZeroShot(self._db).file()
        return [each.onnx for each in files if each]

    def is_due(self, *, check_all: bool, through: float = math.inf) -> bool:
        """With `check_all`, the people detector sees the images that have no box too."""
        sql = "select 1 from images where id <= ? and {} limit 1"
        work = (self._db.value(sql.format(each), through) for each in self._work(check_all))
        return bool(ZeroShot(self._db).is_stale.get()) or any(work)

    def due(self, limit: int, *, check_all: bool) -> list[int]:
        """The labelled images, which the teacher needs to learn from, and then the newest."""
        if self.files() and (labelled := self.due_labelled(limit)):
            return labelled
        sql = "select id from images where {} order by id desc limit ?"
        due = (self._db.column(sql.format(each), limit) for each in self._work(check_all))
        return next(filter(None, due), [])

    def due_labelled(self, limit: int) -> list[int]:
        sql = f"""
            select distinct image from labels cross join images on images.id = image
            where current and {AWAITS_SECOND_LOOK} limit ?
        """
        return self._db.column(sql, limit)

    def due_for_alerts(self, limit: int) -> list[int]:
        """Every frame of such an event is checked for people, as its picture may be sent."""
        work = " or ".join(self._work(check_all=True)) or "false"
        sql = f"select id from images indexed by images_by_event where {_URGENT} and ({work})"
        return self._db.column(f"{sql} limit ?", limit)

    def count_due(self) -> int:
        sql = f"select count(*) from images where {AWAITS_SECOND_LOOK}"
        return int(self._db.value(sql)) if self.files() else 0

    def due_among(self, images: Sequence[int]) -> set[int]:
        return self._among(images, AWAITS_SECOND_LOOK) if self.files() else set()

    def unlabelled(self, limit: int) -> list[tuple[int, int]]:
        """The newest that the teacher has seen and nobody has labelled, with their events."""
        sql = """
            select id, event from embeddings cross join images on id = image
            where model = ? and not evicted
                and not exists (select 1 from labels where image = images.id and current)
            order by image desc limit ?
        """
        return self._db.rows(sql, model.id, limit) if (model := self.teacher_model()) else []

    def mark_done(self, image: int) -> None:
        self._db.write("update images set second_look_done = 1 where id = ?", image)
        if (zero_shot := ZeroShot(self._db)).file():
            zero_shot.is_stale.set(1)

    def mark_due(self, image: int) -> None:
        self._db.write("update images set second_look_done = 0 where id = ?", image)

    def is_checked(self, image: int) -> bool:
        return self._db.value("select person from images where id = ?", image) is not None

    def put_check(self, image: int, found: Sequence[Detection], *, person: bool) -> None:
        self._db.write("update images set person = ? where id = ?", person, image)
        sql = "update detections set checked = ?1, stale = max(stale, ?1 != '[]') where image = ?2"
        self._db.write(sql, found, image)

    def events_with_people(self, within: int | None = None, *, unchecked: bool) -> set[int]:
        """Those with a frame that no ranger has overruled. `unchecked` frames may show one too."""
        scope = "true" if within is None else f"event = {within:d}"
        sql = f"select event from images where {scope} and not {BY_RANGER} and"
        conditions = ["person", *[_UNCHECKED] * self._checks(unchecked)]
        return {event for each in conditions for event in self._db.column(f"{sql} {each}")}

    def unchecked(self, images: Sequence[int]) -> set[int]:
        """Of which neither the people detector nor a ranger has said that it shows nobody."""
        condition = f"person is null and not {BY_RANGER}"
        return self._among(images, condition) if self.people_detector() else set()

    def count_unchecked(self) -> int:
        sql = f"select count(*) from images where {_UNCHECKED}"
        return int(self._db.value(sql)) if self.people_detector() else 0

    def _among(self, images: Sequence[int], condition: str) -> set[int]:
        sql = f"select id from images where id {AMONG} and {condition}"
        return set(self._db.column(sql, images))

    def _work(self, check_all: bool) -> list[str]:
        return [AWAITS_SECOND_LOOK] * bool(self.files()) + [_UNCHECKED] * self._checks(check_all)

    def _checks(self, check_all: bool) -> bool:
        return check_all and self.people_detector() is not None
