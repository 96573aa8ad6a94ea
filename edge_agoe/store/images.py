"""Images, and the files that could not be read."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from edge_agoe.store.copies import Copies
from edge_agoe.store.database import Database, Table, now
from edge_agoe.store.events import Events

if TYPE_CHECKING:
    from edge_agoe.vision.decode import Frame

_IN_FILE = """
    select id from images where sha256 = ?1
    union all select image from hashes where sha256 = ?1
    union all select id from images where clip = (select id from clips where sha256 = ?1)
"""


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
    def __init__(self, db: Database, events: Events) -> None:
        self._db, self._events = db, events

    def add(self, sha256: str, frames: Sequence["Frame"], place: Place) -> list[int]:
        """A still's one frame, or a clip's frames, which share an event."""
        dated, is_clip = any(frame.capture.taken for frame in frames), bool(frames[0].rate)
        event = self._events.of_frame(place.deployment, place.moment, dated=dated, clip=is_clip)
        if not is_clip:
            return [self._insert(frames[0], place, sha256=sha256, event=event)]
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
        sql = "select id from images where clip = (select clip from images where id = ?)"
        return self._db.column(f"{sql} order by id", image) or [image]

    def counts(self) -> ImageCounts:
        sql = """
            select (select count(*) from images),
                (select count(*) from images where sha256 is null),
                (select count(distinct event) from images)
        """  # apart, each is read from an index
        return ImageCounts(*self._db.rows(sql)[0])

    def last_arrival(self, *, readable: bool = False) -> datetime | None:
        sql = "select arrived_at from images where not ? or failure is null"
        text = self._db.value(f"{sql} order by id desc limit 1", readable)
        return datetime.fromisoformat(text) if text else None

    def latest_failures(self, files: int) -> tuple[int, list[str]]:
        """How many of the latest files there are, and why some failed, the latest first."""
        causes = self._db.column("select failure from images order by id desc limit ?", files)
        return len(causes), list(filter(None, causes))

    def event_of(self, image: int) -> int:
        return int(self._db.value("select event from images where id = ?", image))

    def latest(self) -> int:
        return int(self._db.value("select max(id) from images") or 0)

    def moment_of(self, image: int) -> float:
        return float(self._db.value("select moment from images where id = ?", image))

    def in_order(self, images: Sequence[int]) -> list[int]:
        """Of time. It does not depend on which came first."""
        sql = """
            select id from images where id in (select value from json_each(?))
            order by moment, file, sha256
        """
        return self._db.column(sql, images)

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
