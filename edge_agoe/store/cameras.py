"""Cameras: where they stood, and the corrections to their clocks."""

from datetime import datetime, timedelta

from edge_agoe.formats.survey import Camera, camera_name
from edge_agoe.store.database import Table
from edge_agoe.store.heads import Heads


class Cameras(Table):
    def all(self) -> dict[int, Camera]:
        end = """(
            select captured_at from images where camera = cameras.id and captured_at is not null
            order by moment {} limit 1
        )"""
        rows = self._db.stream(f"""
            select id, folder, body, (select count(*) from images where camera = cameras.id),
                {end.format("asc")}, {end.format("desc")},
                site, latitude, longitude, timezone, start, finish, clock_shift
            from cameras order by id
        """)
        return {row[0]: Camera(*row) for row in rows}

    def names(self) -> dict[int, str]:
        rows = self._db.stream("select id, folder, site from cameras order by id")
        return {row[0]: camera_name(*row) for row in rows}

    def update(self, camera: Camera) -> None:
        self._db.write(
            """
            update cameras set site = ?, latitude = ?, longitude = ?, timezone = ?, start = ?,
                finish = ? where id = ?
            """,
            *(camera.site, camera.latitude, camera.longitude, camera.timezone),
            *(camera.start, camera.end, camera.id),
        )

    def clock_shift(self, camera: int) -> int:
        """The seconds to add to the time of an image that arrives."""
        return int(self._db.value("select clock_shift from cameras where id = ?", camera))

    def set_clock_shift(self, camera: int, seconds: int) -> None:
        self._db.write("update cameras set clock_shift = ? where id = ?", seconds, camera)

    def shift_times(self, camera: int, seconds: int, since: str | None, until: str | None) -> int:
        """It replaces any earlier shift of the images whose files' times are in that span."""
        rows = self._db.rows(
            """
            select id, coalesce(camera_time, captured_at) as shown, captured_at from images
            where camera = ? and shown between coalesce(?, shown) and coalesce(?, shown)
            """,
            *(camera, since, until),
        )
        sql = "update images set captured_at = ?, camera_time = ?, moment = moment + ? where id = ?"
        for image, shown, before in rows:
            after = datetime.fromisoformat(shown) + timedelta(seconds=seconds)
            moved = (after - datetime.fromisoformat(before)).total_seconds()
            self._db.write(sql, after.isoformat(), shown if seconds else None, moved, image)
        Heads(self._db).advance()  # it is calibrated on events, and these may now differ
        return len(rows)
