"""Images, and the events that they fall into."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from edge_agoe.store.cameras import Cameras
from edge_agoe.store.copies import Copies
from edge_agoe.store.database import Table, now

if TYPE_CHECKING:
    from edge_agoe.vision.decode import Frame

# Copying a card can give every file one time. Undated events stop at the length of a long burst,
# or the whole card would be a single event.
MAX_UNDATED_FRAMES = 10

_IN_FILE = """
    select id from images where sha256 = ?1
    union all select id from images where clip = (select id from clips where sha256 = ?1)
"""


@dataclass(frozen=True)
class Place:
    """Where and when a frame was taken, as far as is known."""

    folder: str
    file: str
    camera_folder: str
    moment: float
    shift: int = 0  # the seconds by which its camera's clock is corrected


@dataclass(frozen=True)
class ImageCounts:
    images: int
    failed: int
    events: int


class Images(Table):
    def add(self, sha256: str, frame: "Frame", place: Place, event_gap: float) -> int:
        camera = self._camera(place.camera_folder, frame.capture.body)
        place = self._corrected(place, camera) if frame.capture.taken else place
        event = self._event(camera, place.moment, event_gap, dated=bool(frame.capture.taken))
        return self._insert(frame, place, sha256=sha256, camera=camera, event=event)

    def add_clip(
        self, sha256: str, frames: Sequence["Frame"], place: Place, event_gap: float
    ) -> list[int]:
        """Its frames share an event. A clip names no camera, so it gets the folder's latest."""
        folder, dated = place.camera_folder, any(frame.capture.taken for frame in frames)
        known = self._db.value("select max(id) from cameras where folder = ?", folder)
        camera = known or self._camera(folder, "")
        place = self._corrected(place, camera) if dated else place
        event = (
            self._event(camera, place.moment, event_gap, dated=True) if dated else self._new_event()
        )
        id_ = self._db.insert("clips", sha256=sha256, frame_rate=frames[0].rate)
        return [
            self._insert(
                frame,
                replace(place, moment=place.moment + frame.number / frame.rate),
                sha256=hashlib.sha256(f"{sha256}:{frame.number}".encode()).hexdigest(),
                camera=camera,
                event=event,
                clip=id_,
                clip_frame=frame.number,
            )
            for frame in frames
        ]

    def add_failure(self, folder: str, file: str, cause: str) -> int:
        return self._db.insert("images", folder=folder, file=file, arrived_at=now(), failure=cause)

    def drop_failure(self, image: int) -> None:
        self._db.write("delete from images where id = ? and failure is not null", image)

    def rehash(self, image: int, sha256: str) -> None:
        self._db.write("update images set sha256 = ? where id = ?", sha256, image)

    def with_hash(self, sha256: str) -> int | None:
        image: int | None = self._db.value("select id from images where sha256 = ?", sha256)
        return image

    def in_file(self, sha256: str) -> list[int]:
        """The image with this hash, or the frames of the clip with it."""
        return self._db.column(_IN_FILE, sha256)

    def is_known(self, sha256: str) -> bool:
        """Unlike the rest of the store, this may be asked from another thread."""
        return self._db.exists_from_any_thread(_IN_FILE, sha256)

    def frames_with(self, image: int) -> list[int]:
        """All the frames of its clip, or the image alone."""
        sql = (
            "select id from images where clip = (select clip from images where id = ?) order by id"
        )
        return self._db.column(sql, image) or [image]

    def counts(self) -> ImageCounts:
        sql = """
            select (select count(*) from images),
                (select count(*) from images where sha256 is null),
                (select count(distinct event) from images)
        """  # apart, each is read from an index
        return ImageCounts(*self._db.rows(sql)[0])

    def last_arrival(self) -> datetime | None:
        text = self._db.value("select arrived_at from images order by id desc limit 1")
        return datetime.fromisoformat(text) if text else None

    def event_of(self, image: int) -> int:
        return int(self._db.value("select event from images where id = ?", image))

    def before(self, image: int, limit: int) -> list[int]:
        """The frames just before this one in its event. None if it is undated."""
        sql = """
            select earlier.id from images as this join images as earlier using (event)
            where this.id = ? and this.captured_at is not null and not earlier.evicted
                and (earlier.moment, earlier.id) < (this.moment, this.id)
            order by earlier.moment desc, earlier.id desc limit ?
        """
        return self._db.column(sql, image, limit)

    def burst(self, image: int, limit: int, until: int | None) -> list[int]:
        """Other frames of its event, the nearest first. None is later to arrive than `until`."""
        sql = """
            select abs(other.moment - this.moment), abs(other.id - this.id), other.id
            from images as this join images as other using (event)
            where this.id = ?1 and (other.moment, other.id) {} (this.moment, this.id)
                and other.id <= coalesce(?2, other.id) and not other.evicted
            order by other.moment {side}, other.id {side} limit ?3
        """
        sides = sql.format("<", side="desc"), sql.format(">", side="asc")
        rows = sorted(row for side in sides for row in self._db.rows(side, image, until, limit))
        return [row[-1] for row in rows]

    def in_other_events(
        self, image: int, gaps: Sequence[float], until: int | None
    ) -> dict[int, float]:
        """For each gap, the camera's nearest dated frames that far before and after.

        Each is from another event, and comes with its seconds from this image.
        """
        sql = """
            select other.id, other.moment - this.moment, other.event
            from images as this join images as other using (camera)
            where this.id = ?1 and other.moment {} ?2 and other.id <= coalesce(?3, other.id)
                and other.event not in (select value from json_each(?4))
                and other.captured_at is not null and not other.evicted
            order by other.moment {} limit 1
        """
        found, events = {}, [self.event_of(image)]
        for side in sql.format("<= this.moment -", "desc"), sql.format(">= this.moment +", "asc"):
            for gap in gaps:
                for other, seconds, event in self._db.rows(side, image, gap, until, str(events)):
                    found[other] = seconds
                    events.append(event)
        return found

    def is_dated(self, image: int) -> bool:
        return bool(self._db.value("select captured_at from images where id = ?", image))

    def regroup(self, camera: int, gap: float) -> None:
        """Find a camera's events again after its times have moved, keeping their numbers."""
        sql = """
            select id, event, moment, clip from images
            where camera = ? and captured_at is not null order by moment, id
        """
        used: set[int] = set()
        event, last_moment, last_clip = 0, -math.inf, None
        for image, old, moment, clip in self._db.rows(sql, camera):
            if moment - last_moment > gap and not (clip and clip == last_clip):
                event = self._new_event() if old in used else old
                used.add(event)
            if event != old:
                self._db.write("update images set event = ? where id = ?", event, image)
            last_moment, last_clip = moment, clip

    def _corrected(self, place: Place, camera: int) -> Place:
        shift = Cameras(self._db).clock_shift(camera)
        return replace(place, moment=place.moment + shift, shift=shift)

    def _insert(self, frame: "Frame", place: Place, **columns: object) -> int:
        shown = frame.capture.taken
        image = self._db.insert(
            "images",
            folder=place.folder,
            file=place.file,
            arrived_at=now(),
            width=frame.width,
            height=frame.height,
            captured_at=shown and (shown + timedelta(seconds=place.shift)).isoformat(),
            camera_time=shown.isoformat() if shown and place.shift else None,
            moment=place.moment,
            **columns,
        )
        Copies(self._db).add(image, frame.small_copy)
        return image

    def _camera(self, folder: str, body: str) -> int:
        known = self._db.value("select id from cameras where folder = ? and body = ?", folder, body)
        return int(known or self._db.insert("cameras", folder=folder, body=body))

    def _event(self, camera: int, moment: float, gap: float, *, dated: bool) -> int:
        """Frames come in any order, so a late one may join two events into one."""
        near = """
            select event from images
            where camera = ? and moment between ? and ? and (captured_at is not null) = ?
        """
        before = self._db.column(
            f"{near} order by moment desc, id desc limit 1", camera, moment - gap, moment, dated
        )
        after = self._db.column(
            f"{near} order by moment, id desc limit 1", camera, moment, moment + gap, dated
        )
        events = before + after
        if dated and len(set(events)) == 2:
            self._db.write("update images set event = ? where event = ?", min(events), max(events))
            return int(min(events))
        for event in events:
            size = "select count(*) from images where event = ?"
            if dated or self._db.value(size, event) < MAX_UNDATED_FRAMES:
                return int(event)
        return self._new_event()

    def _new_event(self) -> int:
        return int(self._db.value("select max(event) from images") or 0) + 1
