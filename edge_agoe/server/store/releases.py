"""What the operator has published. The latest release is the one on offer."""

import time
from collections.abc import Mapping

from sqlalchemy import func, insert, select

from edge_agoe.protocol.documents import File, Offer
from edge_agoe.server.store.tables import Table, keys, release_heads, releases


class Releases(Table):
    def next_number(self) -> int:
        """It is this transaction's alone: the lock makes another publisher wait."""
        self._db.execute(select(keys.c.name).with_for_update())
        return int(self._db.scalar(select(func.max(releases.c.number))) or 0) + 1

    def add(self, offer: Offer, heads: Mapping[int, File | None]) -> None:
        text, now = offer.model_dump_json(), int(time.time())
        self._db.execute(insert(releases).values(number=offer.number, offer=text, published_at=now))
        rows = [
            {"release": offer.number, "station": station, "head": head and head.model_dump_json()}
            for station, head in heads.items()
        ]
        if rows:
            self._db.execute(insert(release_heads), rows)

    def current(self) -> Offer | None:
        text = self._db.scalar(select(releases.c.offer).order_by(releases.c.number.desc()).limit(1))
        return Offer.model_validate_json(text) if text else None

    def offer_to(self, station: int) -> Offer | None:
        if offer := self.current():
            own = release_heads.c.release == offer.number, release_heads.c.station == station
            for text in self._db.scalars(select(release_heads.c.head).where(*own)).all():
                return offer.model_copy(update={"head": text and File.model_validate_json(text)})
        return offer
