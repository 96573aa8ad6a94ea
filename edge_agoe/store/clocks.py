"""The corrections to cameras' clocks."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from edge_agoe.records.deployment import Clock
from edge_agoe.store.database import AMONG, Table

_DATED = """
    select id, coalesce(camera_time, captured_at) as shown, captured_at from images
    where captured_at is not null
"""


class Clocks(Table):
    def all(self) -> dict[int, Clock]:
        """By camera. One that is not here has a right clock."""
        rows = self._db.stream("select camera, shift, since from clocks")
        return defaultdict(Clock, {camera: Clock(*rest) for camera, *rest in rows})

    def set(self, camera: int, clock: Clock) -> None:
        sql = "insert or replace into clocks values (?, ?, ?)"
        self._db.write(sql, camera, clock.shift, clock.since)

    def shift_times(
        self, deployment: int, seconds: int, since: str | None, until: str | None
    ) -> int:
        """It replaces any earlier shift of the images whose files' times are in that span."""
        sql = f"""{_DATED}
            and deployment = ? and shown between coalesce(?, shown) and coalesce(?, shown)
        """
        rows = self._db.rows(sql, deployment, since, until)
        for image, shown, before in _as_times(rows):
            self._shift(image, shown, before, seconds)
        return len(rows)

    def exchange(self, images: Collection[int], old: Clock, new: Clock) -> None:
        """For images that go to another camera. A shift that was given by hand stays."""
        sql = f"{_DATED} and id {AMONG}"
        rows = self._db.rows(sql, images) if old != new else []
        for image, shown, before in _as_times(rows):
            if before == old.corrected(shown):
                self._shift(image, shown, before, new.shift_at(shown))

    def _shift(self, image: int, shown: datetime, before: datetime, seconds: int) -> None:
        after = shown + timedelta(seconds=seconds)
        self._db.write(
            "update images set captured_at = ?, camera_time = ?, moment = moment + ? where id = ?",
            *(after.isoformat(), shown.isoformat() if seconds else None),
            *((after - before).total_seconds(), image),
        )


def _as_times(rows: Iterable[tuple[int, str, str]]) -> list[tuple[int, datetime, datetime]]:
    parse = datetime.fromisoformat
    return [(image, parse(shown), parse(captured)) for image, shown, captured in rows]
