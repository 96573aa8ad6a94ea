"""Cards: the runs of files that came from one camera to one folder."""

import os
from collections import defaultdict
from dataclasses import astuple, replace
from datetime import date
from typing import NamedTuple

from edge_agoe.records.deployment import Card, from_moment
from edge_agoe.store.database import Table

_SELECT = "select id, root, folder, body, model, serial from cards"
_DATED = """
    from images where card = ?1 and captured_at is not null and coalesce(deployment = ?2, true)
"""


class CardFile(NamedTuple):
    """One that could not be read has 0 for its card and its deployment."""

    id: int
    image: int
    card: int
    deployment: int
    day: str  # of its capture, or empty
    depth: int
    signature: str
    path: str

    @property
    def modified(self) -> date | None:
        nanoseconds = self.signature.split(":")[1:2]
        return from_moment(int(nanoseconds[0]) / 1e9).date() if nanoseconds else None


class Cards(Table):
    def put(self, card: Card) -> Card:
        """With no id it is a new one."""
        sql = """
            insert into cards (id, root, folder, body, model, serial) values (?, ?, ?, ?4, ?5, ?6)
            on conflict do update set body = ?4, model = ?5, serial = ?6
        """
        self._db.write(sql, card.id or None, *astuple(card)[1:])
        return card if card.id else replace(card, id=self._db.value("select last_insert_rowid()"))

    def get(self, card: int) -> Card:
        return self._select("id = ?", card)[0]

    def of_image(self, image: int) -> int | None:
        card: int | None = self._db.value("select card from images where id = ?", image)
        return card

    def at(self, folder: str, body: str | None, limit: int) -> list[Card]:
        """The latest first. A clip names no body, and so fits any."""
        return self._select(
            "folder = ? and coalesce(body = ?, true) order by id desc limit ?", folder, body, limit
        )

    def latest_with(self, body: str) -> Card | None:
        return next(iter(self._select("body = ? order by id desc limit 1", body)), None)

    def in_deployment(self, deployment: int) -> list[Card]:
        return self._select("id in (select card from images where deployment = ?)", deployment)

    def serials(self) -> dict[int, set[str]]:
        """Those that each deployment's cards have had."""
        sql = """
            select serial,
                (select deployment from images where card = cards.id order by moment desc)
            from cards where serial != ''
        """
        found = defaultdict(set)
        for serial, deployment in self._db.stream(sql):
            found[deployment].add(serial)
        return found

    def deployment_at(self, card: int, moment: float) -> int | None:
        """That of its frame before this moment, or else of its first."""
        sql = """
            select coalesce(
                (select deployment from images where card = ?1 and moment <= ?2
                    order by moment desc, id desc),
                (select deployment from images where card = ?1 order by moment)
            )
        """
        deployment: int | None = self._db.value(sql, card, moment)
        return deployment

    def span(self, card: int, deployment: int | None = None) -> tuple[float, float] | None:
        """The moments of its first and last dated frames, or of those in that deployment."""
        sql = f"""
            select (select moment {_DATED} order by moment),
                (select moment {_DATED} order by moment desc)
        """
        first, last = self._db.rows(sql, card, deployment)[0]
        return None if first is None else (first, last)

    def days(self, deployment: int) -> list[list[date]]:
        """For each of its cards, the days with a picture, in order."""
        sql = """
            select distinct card, date(captured_at) from images
            where deployment = ? and captured_at is not null order by 2
        """
        cards = defaultdict(list)
        for card, day in self._db.stream(sql, deployment):
            cards[card].append(date.fromisoformat(day))
        return list(cards.values())

    def any_timeless(self, *, undated: bool) -> bool:
        """A file that could not be read, or with `undated` any file with no capture time."""
        column = "captured_at" if undated else "sha256"
        return bool(self._db.value(f"select 1 from images where {column} is null limit 1"))

    def files(self) -> list[CardFile]:
        """In order of arrival."""
        sql = """
            select files.id, image, coalesce(card, 0), coalesce(deployment, 0),
                coalesce(date(captured_at), ''), depth, signature, path
            from files join images on images.id = image order by files.id
        """
        return [CardFile._make([*row, os.fsdecode(path)]) for *row, path in self._db.stream(sql)]

    def ends(self, card: int) -> list[int]:
        """Its last two images and its first."""
        sql = "select id from images where card = ? order by moment {0}, id {0} limit ?"
        last = self._db.column(sql.format("desc"), card, 2)
        return last + self._db.column(sql.format("asc"), card, 1)

    def during(self, deployment: int, first: float, last: float) -> list[Card]:
        """Those that were in its camera for some of that time."""
        spanning = """
            select card from images where deployment = ? and captured_at is not null
            group by card having min(moment) < ? and max(moment) > ?
        """
        return self._select(f"id in ({spanning})", deployment, last, first)

    def scene_frames(self, *, card: int | None = None, deployment: int | None = None) -> list[int]:
        """Each event's last frame, which the animal has most often left, in order of time.

        Given both, they are the deployment's frames from other cards.
        """
        scope = "deployment = ?2 and card is not ?1" if deployment else "card = ?1 and ?2 is null"
        sql = f"""
            select id, max(moment) from images where {scope} and not evicted
            group by event order by 2
        """
        return self._db.column(sql, card, deployment)

    def next_to_compare(self) -> tuple[Card, bool] | None:
        """A new one, or an unassigned one that has doubled, and whether it is new."""
        sql = """
            select id, not compared from cards where not compared
            union all select card, false
            from deployments cross join images on deployment = deployments.id
            join cards on cards.id = card where state = 'unassigned'
            group by card having count(*) >= 2 * compared
            limit 1
        """
        return next(((self.get(card), bool(new)) for card, new in self._db.rows(sql)), None)

    def mark_compared(self, card: int) -> None:
        sql = """
            update cards set compared = max(1, (select count(*) from images where card = ?1))
            where id = ?1
        """
        self._db.write(sql, card)

    def _select(self, where: str, *parameters: object) -> list[Card]:
        return [Card(*row) for row in self._db.rows(f"{_SELECT} where {where}", *parameters)]
