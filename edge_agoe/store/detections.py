"""The station's detector, and its boxes for each image."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edge_agoe.records.boxes import Box, Detection, as_boxes, as_detections
from edge_agoe.records.kinds import EMPTY
from edge_agoe.store.database import Database, Table
from edge_agoe.store.facts import Counter, Fact, record_fact
from edge_agoe.store.heads import Heads
from edge_agoe.store.models import ModelFile

# These bound the work for one frame, however large the archive is.
_NEIGHBOURS = 250  # on each side
_EMPTY_LABELS = 2000

_UNSEEN = """
    not evicted and sha256 is not null
    and not exists (select 1 from detections where image = images.id and detector = ?1)
"""


@dataclass(frozen=True)
class FrameBoxes:
    """`kept` is None where the detector failed, and until the frame has been compared."""

    image: int
    kept: Sequence[Detection] | None
    scenery: Sequence[Box]


class Detections(Table):
    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self._detector = record_fact(db, "detector", ModelFile)
        self._crops_in_use = Counter(db, "crops_in_use")
        self.setting = Fact(db, "detector_setting", str)  # the one that `init` last carried out
        self.failure = Fact(db, "detector_failure", str)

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
            insert into detections (image, detector, found) values (?1, ?2, ?3)
            on conflict (image) do update set detector = ?2, found = ?3
        """
        self._db.write(sql, image, detector, _dump(found))

    def found(self, image: int) -> list[Detection] | None:
        return _parse(self._db.value("select found from detections where image = ?", image))

    def checked(self, image: int) -> list[Detection]:
        """The sure boxes of the people detector."""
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
        return self._select("from detections where image = ?", image)[0]

    def keep(self, boxes: FrameBoxes) -> None:
        sql = "update detections set kept = ?, scenery = ?, stale = 0 where image = ?"
        self._db.write(sql, _dump(boxes.kept), json.dumps(boxes.scenery), boxes.image)

    def mark_stale(self, images: Iterable[int], *, relabelled: bool = False) -> None:
        sql = "update detections set stale = max(stale, ?) where image = ?"
        for image in images:
            self._db.write(sql, 1 + relabelled, image)

    def stale(self, limit: int) -> dict[int, bool]:
        """Their images, the newest first, and whether each was relabelled."""
        sql = "select image, stale = 2 from detections where stale order by image desc limit ?"
        return dict(self._db.rows(sql, limit))

    def neighbours(self, image: int) -> list[FrameBoxes]:
        """The same deployment's frames, just before and after."""
        sql = """
            from images as this join images using (deployment) join detections on image = images.id
            where this.id = ? and images.moment {} this.moment order by images.moment {} limit ?
        """
        sides = ("<=", "desc"), (">", "asc")
        return [f for side in sides for f in self._select(sql.format(*side), image, _NEIGHBOURS)]

    def false_alarms(self, image: int) -> list[FrameBoxes]:
        """Its deployment's other events' frames with a box that a ranger lately called empty."""
        sql = """
            from (
                select image from labels where species = ? and current and not machine
                order by id desc limit ?
            ) cross join images on images.id = image cross join detections using (image)
            cross join images as this on this.id = ?
            where images.deployment = this.deployment and images.event != this.event
                and not images.evicted and (kept != '[]' or scenery != '[]')
            limit ?
        """
        return self._select(sql, EMPTY, _EMPTY_LABELS, image, _NEIGHBOURS)

    def unseen_labelled(self, detector: str) -> list[int]:
        sql = f"""
            select id from images
            where id in (select image from labels where current) and {_UNSEEN} order by id
        """
        return self._db.column(sql, detector)

    def unseen(self, detector: str, before: int | None, limit: int) -> list[int]:
        """The images that this detector has yet to see, the newest first."""
        sql = f"""
            select id from images where id < coalesce(?2, 9e18) and {_UNSEEN}
            order by id desc limit ?3
        """
        return self._db.column(sql, detector, before, limit)

    def count_unseen(self, detector: str) -> int:
        return int(self._db.value(f"select count(*) from images where {_UNSEEN}", detector))

    def _select(self, rest: str, *parameters: object) -> list[FrameBoxes]:
        return [
            FrameBoxes(image, _parse(kept), as_boxes(json.loads(scenery)))
            for image, kept, scenery in self._db.rows(
                f"select image, kept, scenery {rest}", *parameters
            )
        ]


def _dump(detections: Sequence[Detection] | None) -> str | None:
    return None if detections is None else json.dumps(detections, separators=(",", ":"))


def _parse(text: str | None) -> list[Detection] | None:
    return None if text is None else as_detections(json.loads(text))
