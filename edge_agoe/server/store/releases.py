"""What the operator has published. The latest release is the one on offer."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, insert, select

from edge_agoe.protocol.documents import File, Offer
from edge_agoe.server.store.tables import Table, keys, release_heads, releases, stations


@dataclass(frozen=True)
class ReleaseRecord:
    offer: Offer
    published_at: int
    made_from: dict[str, str] | None  # the hash of each station's head. Format 1 did not keep them.
    stations: list[tuple[int, str, bool]]  # whose labels it holds: id, name, and whether revoked


class Releases(Table):
    def next_number(self) -> int:
        """It is this transaction's alone: the lock makes another publisher wait."""
        self._db.execute(select(keys.c.name).with_for_update())
        return int(self._db.scalar(select(func.max(releases.c.number))) or 0) + 1

    def add(
        self, offer: Offer, heads: Mapping[int, File | None], made_from: dict[str, str]
    ) -> None:
        row = {"offer": offer.model_dump_json(), "made_from": json.dumps(made_from)}
        self._db.execute(
            insert(releases).values(number=offer.number, published_at=int(time.time()), **row)
        )
        rows = [
            {"release": offer.number, "station": station, "head": head and head.model_dump_json()}
            for station, head in heads.items()
        ]
        if rows:
            self._db.execute(insert(release_heads), rows)

    def latest(self, limit: int) -> list[ReleaseRecord]:
        found = []
        query = select(releases).order_by(releases.c.number.desc()).limit(limit)
        for _, text, published_at, made_from in self._db.execute(query).all():
            offer = Offer.model_validate_json(text)
            held = select(stations.c.id, stations.c.name, stations.c.token_hash.is_(None))
            rows = self._db.execute(held.where(_is_in(offer)).order_by(stations.c.name))
            made_from = made_from and json.loads(made_from)
            found.append(ReleaseRecord(offer, published_at, made_from, [(*row,) for row in rows]))
        return found

    def current(self) -> Offer | None:
        text = self._db.scalar(select(releases.c.offer).order_by(releases.c.number.desc()).limit(1))
        return Offer.model_validate_json(text) if text else None

    def revoked_in(self, offer: Offer) -> list[str]:
        query = select(stations.c.name).where(stations.c.token_hash.is_(None), _is_in(offer))
        return list(self._db.scalars(query.order_by(stations.c.name)))

    def offer_to(self, station: int) -> Offer | None:
        """None while it holds the labels of a station that is revoked."""
        if not (offer := self.current()) or self.revoked_in(offer):
            return None
        own = release_heads.c.release == offer.number, release_heads.c.station == station
        for text in self._db.scalars(select(release_heads.c.head).where(*own)).all():
            return offer.model_copy(update={"head": text and File.model_validate_json(text)})
        return offer


def _is_in(offer: Offer) -> ColumnElement[bool]:
    own = release_heads.c.release == offer.number, release_heads.c.station == stations.c.id
    return select(release_heads.c.station).where(*own).exists() | (stations.c.name == offer.origin)
