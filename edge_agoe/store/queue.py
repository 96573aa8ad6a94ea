"""The events that a ranger can be asked about: those with frames that no ranger has labelled."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection

from edge_agoe.records.kinds import ANIMAL, EMPTY
from edge_agoe.store.database import AMONG, Table
from edge_agoe.store.facts import Counter, Fact
from edge_agoe.store.selection import BY_RANGER

# A frame that a ranger says is not empty gets the label "animal" from this model, as it were. Like
# a detector's, that label keeps it in the queue and gives way to any species.
NOT_EMPTY = "marked as not empty"
# ?1 is the events to leave out.
_OPEN = f"not evicted and event not in (select value from json_each(?1)) and not {BY_RANGER}"
# Ranking every event for each query would be too slow for the page. So the candidates are the
# events of so many of the newest frames, and of so many of the least confident.
NEWEST_FRAMES, UNCERTAIN_FRAMES = 2000, 500
# A frame on which the backbone and the teacher disagree counts as this much more of a mistake.
DISPUTE = 0.5
# Events join the random sample in order of the fractional part of event × √2 + offset. That order
# ignores what they show, and spreads the sample evenly over time. ? is the offset.
_SAMPLING_ORDER = f"(event * {round(2**32 * (2**0.5 - 1))} + ?) % {2**32}"
# The next events will be most like the last ones, so a mistake in the newest counts four times as
# much as one long ago. Half of that bonus is gone after 15 events.
_RECENCY = "1 + 3 / (1 + age * age / 225.0)"


class Queue(Table):
    _labelled_at_last_draw = Counter("labelled_events_at_last_draw")
    # Each one's last image. Later cards are a stratum apart until the draws have caught up on them.
    strata: Fact[list[int]] = Fact("sample_strata", json.loads, json.dumps)

    def unlabelled(self, event: int) -> list[int]:
        sql = f"""
            select id from images
            where event = ? and not evicted and not {BY_RANGER} order by moment, id
        """
        return self._db.column(sql, event)

    def frames(self, event: int) -> list[int]:
        sql = "select id from images where event = ? and not evicted order by moment, id"
        return self._db.column(sql, event)

    def newest(self, limit: int) -> list[int]:
        sql = "select distinct event from images where event > 0 order by event desc limit ?"
        return self._db.column(sql, limit)

    def earliest(self, skipped: Collection[int]) -> int | None:
        sql = f"select event from images where event > 0 and {_OPEN} order by event limit 1"
        event: int | None = self._db.value(sql, skipped)
        return event

    def least_certain(self, skipped: Collection[int], limit: int) -> dict[int, float]:
        """Events, with the weight of a mistake in each.

        They are ranked by the stored predictions, which may be older than the latest labels.
        """
        sql = f"""
            with newest as (
                select event from images where event > 0 and {_OPEN}
                order by event desc limit {NEWEST_FRAMES}
            ), uncertain as (
                select event from predictions cross join images on image = id where {_OPEN}
                order by coalesce(confidence, 0) limit {UNCERTAIN_FRAMES}
            ), disputes as (
                select event from predictions cross join images on image = id
                where disputed and {_OPEN} order by image desc limit {UNCERTAIN_FRAMES}
            )
            select event, {_RECENCY} as weight from (
                select event, total(1 - coalesce(confidence, 0) + {DISPUTE} * disputed) as mistakes,
                    (select max(event) from images) - event as age
                from images join predictions on image = id
                where event in (
                    select * from newest union select * from uncertain union select * from disputes
                ) and {_OPEN}
                group by event
            ) order by mistakes * weight desc, event limit ?2
        """
        return dict(self._db.rows(sql, skipped, limit))

    def surest(self, skipped: Collection[int]) -> dict[int, tuple[str, float]]:
        """Among the newest, with each one's likeliest animal and its support.

        The support is the mean confidence of the frames that show anything, where they agree.
        """
        sql = f"""
            select event, species, coalesce(confidence, 0), coalesce(novel, 0) or disputed
            from images join predictions on image = id where event in (
                select event from images where event > 0 and {_OPEN}
                order by event desc limit {NEWEST_FRAMES}
            ) and {_OPEN}
        """
        frames, events = defaultdict(list), {}
        for event, *said in self._db.stream(sql, skipped):
            frames[event].append(said)
        for event, said in frames.items():
            shown = [each for each in said if each[0] != EMPTY] or said
            votes = defaultdict[str, float](float)
            for species, confidence, is_doubted in shown:
                votes[species] += confidence * (1 - DISPUTE * is_doubted) / len(shown)
            events[event] = max(votes.items(), key=lambda vote: vote[1])
        return events

    def marked(self, limit: int) -> list[int]:
        """The images that a ranger has called not empty and nobody has named, the latest first."""
        sql = """
            select image from labels cross join images on images.id = image
            where current and species = ? and model = ? and not evicted
            order by labels.id desc limit ?
        """
        return self._db.column(sql, ANIMAL, NOT_EMPTY, limit)

    def draw(self, skipped: Collection[int], offset: int) -> int | None:
        """The next unlabelled event in the sampling order, which joins the random sample.

        So do the labelled events before it in that order. Without them the sample would lack the
        uncertain events, which are labelled first.
        """
        self._labelled_at_last_draw.set(len(self.labelled_events()))
        sql = f"""
            select event, min(id), max(drawn) from images where event > 0
            group by event order by {_SAMPLING_ORDER}
        """
        events, strata = self._db.rows(sql, offset), self.strata.get() or []
        for count, (event, *_) in enumerate(events, 1):
            if event not in skipped and self.unlabelled(event):
                sql = f"update images set drawn = 1 where not drawn and event {AMONG}"
                self._db.write(sql, [each for each, *_ in events[:count]])
                ahead = {bisect_left(strata, first) for _, first, drawn in events[count:] if drawn}
                last = self._db.value("select max(id) from images")
                self.strata.set(sorted({last, *(b for n, b in enumerate(strata) if n in ahead)}))
                return int(event)
        return None

    def labelled_since_draw(self) -> int:
        return len(self.labelled_events()) - self._labelled_at_last_draw.get()

    def labelled_events(self) -> list[int]:
        """Those of which a ranger has labelled any frame."""
        sql = """
            select distinct event from labels join images on images.id = image
            where current and not machine
        """
        return self._db.column(sql)
