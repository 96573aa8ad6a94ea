"""The station's detector, and its boxes for each image."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edge_agoe.records.boxes import Box, Detection, as_boxes, as_detections
from edge_agoe.records.kinds import EMPTY
from edge_agoe.store.database import Table
from edge_agoe.store.facts import Counter, Fact, record_fact
from edge_agoe.store.heads import Heads
from edge_agoe.store.models import ModelFile

# The column `stale` is 1 if the frame's boxes are due to be revised. It is 2 if the frame or its
# label is new, and the frames that are compared with it have yet to be marked.
_HAS_CANDIDATES = "(kept != '[]' or scenery != '[]')"
_UNSEEN = """
    not evicted and sha256 is not null
    and not exists (select 1 from detections where image = images.id and detector = ?1)
"""


@dataclass(frozen=True)
class FrameBoxes:
    """`kept` is None where the detector failed, and until the frame has been compared."""

    kept: Sequence[Detection] | None
    scenery: Sequence[Box]
    inputs: str | None = None  # a digest of all that they were derived from

    @property
    def candidates(self) -> list[Box]:
        """The best first, be it scenery or not."""
        boxes = [*(each.box for each in self.kept or ()), *self.scenery]
        return sorted(boxes, key=lambda box: (-box.score, box))


class FalseAlarm(NamedTuple):
    image: int
    event: int
    moment: float
    box: Box


class Detections(Table):
    _detector = record_fact("detector", ModelFile)
    _crops_in_use = Counter("crops_in_use")
    setting = Fact("detector_setting", str)  # the one that `init` last carried out
    failure = Fact("detector_failure", str)

    def detector(self) -> ModelFile | None:
        return self._detector.get()

    def set_detector(self, detector: ModelFile | None) -> None:
        """Boxes from an earlier detector are used until the new one has replaced them."""
        if detector != self.detector():
            self._detector.set(detector)
            self.failure.set(None)
            if detector is None:
                self._crops_in_use.set(0)
            Heads(self._db).advance()

    def views(self) -> int:
        """The embeddings that the head reads: a frame's, and a crop's once labels have them."""
        return 1 + self._crops_in_use.get()

    def use_crops(self) -> None:
        if self.detector() and self.views() == 1:
            self._crops_in_use.set(1)
            Heads(self._db).advance()

    def put(self, image: int, detector: str, found: Sequence[Detection] | None) -> None:
        sql = """
            insert into detections (image, detector, found, stale) values (?1, ?2, ?3, 2)
            on conflict (image) do update set detector = ?2, found = ?3, stale = 2
        """
        self._db.write(sql, image, detector, found)

    def found(self, image: int) -> list[Detection] | None:
        return _parse(self._db.value("select found from detections where image = ?", image))

    def checked(self, image: int) -> list[Detection]:
        """The boxes of the people detector."""
        return _parse(self._db.value("select checked from detections where image = ?", image)) or []

    def kept(self, image: int) -> list[Detection] | None:
        """None unless the station has a detector, and one has seen this image."""
        sql = """
            select kept from detections
            where image = ? and exists (select 1 from facts where name = 'detector')
        """
        return _parse(self._db.value(sql, image))

    def best_boxes(self, event: int) -> dict[int, Box]:
        """Of its frames that have a box and a small copy."""
        sql = """
            select image, json_extract(kept, '$[0][0]') as box from images
            cross join detections on image = id where event = ? and not evicted and box is not null
        """
        return {image: Box(*json.loads(box)) for image, box in self._db.rows(sql, event)}

    def of(self, image: int) -> FrameBoxes:
        sql = "select kept, scenery, inputs from detections where image = ?"
        kept, scenery, inputs = next(iter(self._db.rows(sql, image)), (None, "[]", None))
        return FrameBoxes(_parse(kept), as_boxes(json.loads(scenery)), inputs)

    def keep(self, image: int, boxes: FrameBoxes) -> None:
        sql = """
            update detections set kept = ?, scenery = ?, inputs = ?, stale = iif(stale = 2, 2, 0)
            where image = ?
        """
        self._db.write(sql, boxes.kept, boxes.scenery, boxes.inputs, image)

    def mark_new(self, image: int) -> None:
        self._db.write("update detections set stale = 2 where image = ?", image)

    def mark_event(self, event: int) -> None:
        """Those of its frames that were new no longer are."""
        frames = "select id from images where event = ?"
        self._db.write(f"update detections set stale = 1 where image in ({frames})", event)

    def mark_between(self, deployment: int, first: float, last: float) -> None:
        """The events with a frame in that time. A frame with no candidate has no scenery either."""
        events = "select event from images where deployment = ? and moment between ? and ?"
        images = f"select id from images where event in ({events})"
        self._mark(images, _HAS_CANDIDATES, deployment, first, last)

    def mark_deployment(self, deployment: int) -> None:
        self._mark("select id from images where deployment = ?", "true", deployment)

    def new_events(self, limit: int) -> list[int]:
        sql = "select event from detections cross join images on id = image where stale = 2 limit ?"
        return list(dict.fromkeys(self._db.column(sql, limit)))

    def has_new_false_alarm(self, event: int) -> bool:
        """Or one that a ranger has taken back."""
        sql = """
            select 1 from images cross join detections on detections.image = images.id
            cross join labels on labels.image = images.id
            where event = ? and stale = 2 and found != '[]' and +species = ? and not machine
        """
        return bool(self._db.value(sql, event, EMPTY))

    def stale(self, limit: int = -1) -> list[int]:
        sql = "select image from detections where stale order by image desc limit ?"
        return self._db.column(sql, limit)

    def stale_for(self, images: Sequence[int]) -> list[int]:
        """Those in these images' events, and the labelled ones."""
        sql = """
            select image from images cross join detections on image = id where stale and event in
                (select event from images where id in (select value from json_each(?)))
            union select image from labels cross join detections using (image)
            where current and stale
        """
        return self._db.column(sql, images)

    def false_alarms(self, deployment: int) -> list[FalseAlarm]:
        """The detector's boxes in its frames that a ranger has called empty."""
        sql = """
            select image, event, moment, json_extract(value, '$[0]')
            from labels cross join images on images.id = image cross join detections using (image),
                json_each(found)
            where species = ? and current and not machine and deployment = ? order by moment, file
        """
        rows = self._db.stream(sql, EMPTY, deployment)
        return [FalseAlarm(row[0], row[1], row[2], Box(*json.loads(row[3]))) for row in rows]

    def unseen_labelled(self, detector: str) -> list[int]:
        sql = f"""
            select id from images
            where id in (select image from labels where current) and {_UNSEEN} order by id
        """
        return self._db.column(sql, detector)

    def unseen(self, detector: str) -> list[int]:
        """The images that this detector has yet to see."""
        return self._db.column(f"select id from images where {_UNSEEN}", detector)

    def count_unseen(self) -> int:
        file, sql = self.detector(), f"select count(*) from images where {_UNSEEN}"
        return int(self._db.value(sql, file.onnx)) if file else 0

    def _mark(self, images: str, condition: str, *parameters: object) -> None:
        sql = f"update detections set stale = 1 where not stale and image in ({images})"
        self._db.write(f"{sql} and {condition}", *parameters)


def _parse(text: str | None) -> list[Detection] | None:
    return None if text is None else as_detections(json.loads(text))
