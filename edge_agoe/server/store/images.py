"""The labelled images of stations whose users chose to share them."""

from collections.abc import Collection

from sqlalchemy import delete, insert, select, update

from edge_agoe.protocol.documents import SharedImage
from edge_agoe.server.store.tables import Table, files, images


class Images(Table):
    def put(self, station: int, image: SharedImage) -> int:
        """A corrected label replaces the old. Returns the bytes that it added."""
        sha256, record = image.small_copy.sha256, image.model_dump_json()
        known = (images.c.station == station) & (images.c.sha256 == sha256)
        before: str | None = self._db.scalar(select(images.c.record).where(known))
        if before:
            self._db.execute(update(images).where(known).values(record=record))
        else:
            self._db.execute(insert(images).values(station=station, sha256=sha256, record=record))
        return len(record) - len(before or "")

    def remove(self, station: int, copies: Collection[str]) -> int:
        """Returns the bytes that it freed. The files stay, as all do."""
        if not copies:
            return 0
        known = (images.c.station == station) & images.c.sha256.in_(copies)
        freed = sum(map(len, self._db.scalars(select(images.c.record).where(known))))
        self._db.execute(delete(images).where(known))
        return freed

    def of(self, station: int) -> list[SharedImage]:
        """Those whose file has come, in the order in which they were sent."""
        query = select(images.c.record).join(files, files.c.sha256 == images.c.sha256)
        records = self._db.scalars(query.where(images.c.station == station).order_by(images.c.id))
        return [SharedImage.model_validate_json(record) for record in records]
