"""Images, and their neighbours in time."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from edge_agoe.store.copies import Copies
from edge_agoe.store.database import Table, now
from edge_agoe.store.events import Events

if TYPE_CHECKING:
    from edge_agoe.vision.decode import Frame

_IN_FILE = """
    select id from images where sha256 = ?1
    union all select image from hashes where sha256 = ?1
    union all select id from images where clip = (select id from clips where sha256 = ?1)
"""
_BACKWARDS = {"sign": "<", "step": "-", "end": "min", "order": "desc"}
_FORWARDS = {"sign": ">", "step": "+", "end": "max", "order": "asc"}
# In two parts, as SQLite would meet a condition on both columns by reading every frame of one time.
_BESIDE = """
    select * from (
        select 0, abs(other.id - this.id), other.id
        from images as this join images as other using (event, moment)
        where this.id = ?1 and other.id {sign} this.id
            and other.id <= coalesce(?2, other.id) and not other.evicted
        order by other.id {order} limit ?3
    ) union all select * from (
        select abs(other.moment - this.moment), 0 {step} other.id, other.id
        from images as this join images as other using (event)
        where this.id = ?1 and other.moment {sign} this.moment
            and other.id <= coalesce(?2, other.id) and not other.evicted
        order by other.moment {order}, other.id {order} limit ?3
    )
"""
_EARLIER, _LATER = _BESIDE.format(**_BACKWARDS), _BESIDE.format(**_FORWARDS)


@dataclass(frozen=True)
class Place:
    """Where and when a frame was taken, as far as is known."""

    folder: str
    file: str
    card: int
    deployment: int
    moment: float
    shift: int = 0  # the seconds by which that has been corrected


@dataclass(frozen=True)
class ImageCounts:
    images: int
    failed: int
    events: int


class Images(Table):
    def add(self, sha256: str, frame: "Frame", place: Place, event_gap: float) -> int:
        dated = bool(frame.capture.taken)
        event = Events(self._db).of_frame(place.deployment, place.moment, event_gap, dated=dated)
        return self._insert(frame, place, sha256=sha256, event=event)

    def add_clip(
        self, sha256: str, frames: Sequence["Frame"], place: Place, event_gap: float
    ) -> list[int]:
        """Its frames share an event."""
        dated = any(frame.capture.taken for frame in frames)
        event = Events(self._db).of_frame(
            place.deployment, place.moment, event_gap, dated=dated, is_clip=True
        )
        id_ = self._db.insert("clips", sha256=sha256, frame_rate=frames[0].rate)
        return [self._insert_frame(sha256, frame, place, id_, event) for frame in frames]

    def extend_clip(self, first: int, sha256: str, frames: Sequence["Frame"]) -> dict[int, int]:
        """Its file has grown. Returns the later frames' images, by their places in `frames`."""
        sql = """
            select clip, event, (select max(clip_frame) from images where clip = this.clip),
                folder, file, card, deployment, moment,
                coalesce(strftime('%s', captured_at) - strftime('%s', camera_time), 0)
            from images as this where id = ?
        """
        clip, event, last, *place = self._db.rows(sql, first)[0]
        self._db.write("update clips set sha256 = ? where id = ?", sha256, clip)
        return {
            n: self._insert_frame(sha256, frame, Place(*place), clip, event)
            for n, frame in enumerate(frames)
            if frame.number > last
        }

    def add_failure(self, folder: str, file: str, cause: str) -> int:
        return self._db.insert("images", folder=folder, file=file, arrived_at=now(), failure=cause)

    def drop_failure(self, image: int) -> None:
        self._db.write("delete from images where id = ? and failure is not null", image)

    def rehash(self, image: int, sha256: str) -> None:
        self._db.write("update images set sha256 = ? where id = ?", sha256, image)

    def add_hash(self, image: int, sha256: str) -> None:
        """Of another file with the same picture."""
        self._db.insert("hashes", sha256=sha256, image=image)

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

    def last_arrival(self, *, readable: bool = False) -> datetime | None:
        sql = (
            "select arrived_at from images where not ? or failure is null order by id desc limit 1"
        )
        text = self._db.value(sql, readable)
        return datetime.fromisoformat(text) if text else None

    def latest_failures(self, files: int) -> tuple[int, list[str]]:
        """How many of the latest files there are, and why some failed, the latest first."""
        causes = self._db.column("select failure from images order by id desc limit ?", files)
        return len(causes), list(filter(None, causes))

    def event_of(self, image: int) -> int:
        return int(self._db.value("select event from images where id = ?", image))

    def before(self, image: int, limit: int) -> list[int]:
        """The frames just before this one in its event. None if it is undated."""
        rows = self._db.rows(_EARLIER, image, None, limit) if self.is_dated(image) else []
        return [other for *_, other in sorted(rows)[:limit]]

    def burst(self, image: int, limit: int, until: int | None) -> list[int]:
        """Other frames of its event, the nearest first. None is later to arrive than `until`."""
        sides = (self._db.rows(sql, image, until, limit) for sql in (_EARLIER, _LATER))
        rows = (row for side in sides for row in sorted(side)[:limit])
        return [id_ for *_, id_ in sorted((gap, abs(id_ - image), id_) for gap, _, id_ in rows)]

    def in_other_events(
        self, image: int, gaps: Sequence[float], until: int | None
    ) -> dict[int, float]:
        """For each gap, the deployment's nearest dated frames that far before and after.

        Each is from another event, and comes with its seconds from this image.
        """
        sql = """
            select other.id, other.moment - this.moment, other.event
            from images as this join images as other using (deployment)
            where this.id = ?1 and other.id <= coalesce(?3, other.id) and other.moment {sign} {end}(
                this.moment {step} ?2, (select {end}(moment) from images where event = ?4)
            ) and other.captured_at is not null and not other.evicted
            order by other.moment {order} limit 1
        """
        found = {}
        for side in _BACKWARDS, _FORWARDS:
            event = self.event_of(image)  # the search goes on from beyond the last one found
            for gap in gaps:
                # A frame that is exactly so far away counts.
                rows = self._db.rows(sql.format(**side), image, gap - 1e-3, until, event)
                if not rows:
                    break
                other, found[other], event = rows[0]
        return found

    def is_dated(self, image: int) -> bool:
        return bool(self._db.value("select captured_at from images where id = ?", image))

    def _insert_frame(
        self, sha256: str, frame: "Frame", place: Place, clip: int, event: int
    ) -> int:
        return self._insert(
            frame,
            replace(place, moment=place.moment + frame.number / frame.rate),
            sha256=hashlib.sha256(f"{sha256}:{frame.number}".encode()).hexdigest(),
            event=event,
            clip=clip,
            clip_frame=frame.number,
        )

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
            dated_by_name=frame.capture.dated_by_name,
            moment=place.moment,
            card=place.card,
            deployment=place.deployment,
            **columns,
        )
        Copies(self._db).add(image, frame.small_copy)
        return image
