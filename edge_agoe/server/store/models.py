"""The manifests that stations have sent."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, insert, select, update

from edge_agoe.protocol.documents import ModelManifest
from edge_agoe.server.store.files import Files
from edge_agoe.server.store.tables import Table, models


@dataclass(frozen=True)
class Entry:
    manifest: ModelManifest
    received_at: int
    whole: bool  # all its files have come


class Models(Table):
    def put(self, station: int, manifest: ModelManifest, report: int) -> int:
        """Returns the bytes that it added."""
        known = (models.c.station == station) & (models.c.key == manifest.key)
        if self._db.execute(update(models).where(known).values(report=report)).rowcount:
            return 0
        text = manifest.model_dump_json()
        self._db.execute(
            insert(models).values(
                station=station,
                key=manifest.key,
                model=manifest.id,
                backbone=manifest.weights.digest(),
                manifest=text,
                report=report,
                received_at=int(time.time()),
            )
        )
        return len(text)

    def keys_in(self, station: int, report: int) -> list[str]:
        query = select(models.c.key).where(models.c.station == station, models.c.report == report)
        return list(self._db.scalars(query.order_by(models.c.id)))

    def ids(self, station: int) -> list[str]:
        """The one that first came last is first."""
        query = select(models.c.model).where(models.c.station == station).group_by(models.c.model)
        return list(self._db.scalars(query.order_by(func.min(models.c.id).desc())))

    def latest(self, station: int, model: str) -> Entry:
        """With its latest head that came whole, or with its latest of all if none did."""
        found = (models.c.station == station) & (models.c.model == model)
        return self._latest_whole(found) or next(self._entries(found))

    def sharing(self, backbone: str) -> dict[int, Entry]:
        """For each station that has sent a head for this backbone, its latest whole one."""
        same = models.c.backbone == backbone
        sharers = self._db.scalars(select(models.c.station).where(same).distinct()).all()
        found = {each: self._latest_whole(same & (models.c.station == each)) for each in sharers}
        return {station: entry for station, entry in sorted(found.items()) if entry}

    def with_backbone(self, station: int, backbone: str) -> str | None:
        query = select(models.c.model).where(
            models.c.station == station, models.c.backbone == backbone
        )
        id_: str | None = self._db.scalar(query.order_by(models.c.id.desc()).limit(1))
        return id_

    def _latest_whole(self, condition: ColumnElement[bool]) -> Entry | None:
        return next((entry for entry in self._entries(condition) if entry.whole), None)

    def _entries(self, condition: ColumnElement[bool]) -> Iterator[Entry]:
        newest_first = select(models.c.id).where(condition).order_by(models.c.report.desc())
        for id_ in self._db.scalars(newest_first).all():
            row = self._db.execute(select(models).where(models.c.id == id_)).one()
            manifest = ModelManifest.model_validate_json(row.manifest)
            yield Entry(manifest, row.received_at, not Files(self._db).lacking(manifest.files()))
