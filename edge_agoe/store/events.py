"""Events: a deployment's runs of frames with no long gap."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edge_agoe.store.database import Database, Table
from edge_agoe.store.detections import Detections
from edge_agoe.store.heads import Heads

GAP_SECONDS = 60
# Copying a card can give every file one time. Undated events stop at the length of a long burst,
# or the whole card would be a single event.
MAX_UNDATED_FRAMES = 10
# A time-lapse, or a branch in the wind, has no gap for hours. One answer cannot cover that.
MAX_EVENT_SECONDS = 300

# The second look sees one frame of so many. One in four gives no better answers.
SEGMENT_FRAMES = 10

_BACKWARDS = {"sign": "<", "step": "-", "end": "min", "order": "desc"}
_FORWARDS = {"sign": ">", "step": "+", "end": "max", "order": "asc"}


class Span(NamedTuple):
    deployment: int
    start: float
    end: float


class Events(Table):
    def __init__(self, db: Database, gap: float = GAP_SECONDS) -> None:
        """Whoever sets a longer gap wants longer events."""
        self._db, self.gap, self._longest = db, gap, max(MAX_EVENT_SECONDS, 5 * gap)

    def of_frame(self, deployment: int, moment: float, *, dated: bool, clip: bool = False) -> int:
        """For one that is being added. A late frame may join two events into one.

        An undated clip has only its file's time. That is trusted where a dated frame is as near.
        """
        kind = "captured_at is not null or clip is not null" if dated else "captured_at is null"
        kind = "captured_at is not null" if clip and not dated else kind
        near = f"""
            select event from images where deployment = ? and ({kind}) and moment between ? and ?
            order by moment {{}}, id desc limit 1
        """
        before = self._db.column(near.format("desc"), deployment, moment - self.gap, moment)
        after = self._db.column(near.format("asc"), deployment, moment, moment + self.gap)
        events = before + after
        if dated and len(set(events)) == 2 and self._is_short(events[0], events[1], moment):
            self._db.write("update images set event = ? where event = ?", min(events), max(events))
            Heads(self._db).advance()  # they are calibrated on events
            return int(min(events))
        for event in events:
            if dated or clip:
                has_room = before == after or self._is_short(event, event, moment)
            else:
                size = self._db.value("select count(*) from images where event = ?", event)
                has_room = size < MAX_UNDATED_FRAMES
            if has_room:
                return int(event)
        return self._new()

    def regroup(self, deployment: int) -> None:
        """Find its events again after its images or their times have changed, keeping numbers."""
        shared = """
            select distinct event from images as this where deployment = ?1
            and exists (select 1 from images where event = this.event and deployment != ?1)
        """
        for event in self._db.column(shared, deployment):
            sql = "update images set event = ? where event = ? and +deployment = ?"
            self._db.write(sql, self._new(), event, deployment)
        sql = """
            select id, event, moment, clip from images
            where deployment = ? and captured_at is not null order by moment, id
        """
        used: set[int] = set()
        event, start, last_moment, last_clip = 0, -math.inf, -math.inf, None
        for image, old, moment, clip in self._db.rows(sql, deployment):
            is_apart = moment - last_moment > self.gap or moment - start > self._longest
            if is_apart and not (clip and clip == last_clip):
                event, start = self._new() if old in used else old, moment
                used.add(event)
            if event != old:
                self._db.write("update images set event = ? where id = ?", event, image)
            last_moment, last_clip = moment, clip
        Detections(self._db).mark_deployment(deployment)
        sql = "update images set second_look_done = 0 where deployment = ? and not evicted"
        self._db.write(sql, deployment)  # its key frames may be others now
        Heads(self._db).advance()

    def segments(self, event: int) -> list[list[int]]:
        """Its frames in runs, each with its key frame first: the one with the best box.

        Each frame stands alone if there are no boxes to go by, or no times, for an undated event
        may be any files that were copied together.
        """
        sql = """
            select id, iif(kept is null or coalesce(captured_at, clip) is null, null,
                coalesce(json_extract(kept, '$[0][0][4]'), 0))
            from images left join detections
                on image = id and exists (select 1 from facts where name = 'detector')
            where event = ? and failure is null order by moment, file, sha256
        """
        frames = list(scores := dict(self._db.rows(sql, event)))
        if None in scores.values():
            return [[frame] for frame in frames]
        runs = (frames[n : n + SEGMENT_FRAMES] for n in range(0, len(frames), SEGMENT_FRAMES))
        return [sorted(run, key=scores.__getitem__, reverse=True) for run in runs]

    def before(self, image: int, limit: int) -> list[int]:
        """The frames just before this one in its event, the nearest first."""
        return [other for _, other in self._beside(image, limit, _BACKWARDS)]

    def after(self, image: int, limit: int) -> list[int]:
        return [other for _, other in self._beside(image, limit, _FORWARDS)]

    def burst(self, image: int, limit: int) -> list[int]:
        """So many of its event's frames from each side, the nearest first."""
        sides = (self._beside(image, limit, side) for side in (_BACKWARDS, _FORWARDS))
        frames = [(gap, place, other) for s in sides for place, (gap, other) in enumerate(s)]
        return [other for *_, other in sorted(frames, key=lambda frame: frame[:2])]

    def span(self, event: int) -> Span:
        sql = """
            select deployment, moment, (select max(moment) from images where event = ?1)
            from images where event = ?1 order by moment limit 1
        """
        return Span(*self._db.rows(sql, event)[0])

    def around(self, span: Span, gaps: Sequence[float]) -> dict[int, float]:
        """For each gap, the deployment's nearest dated frames that far before and after the span.

        Each is from an event of its own, and comes with its moment.
        """
        sql = """
            select id, moment, (select {end}(moment) from images where event = other.event)
            from images as other
            where deployment = ? and moment {sign} {end}(? {step} ?, ?) and captured_at is not null
            order by moment {order}, file {order} limit 1
        """
        found = {}
        for side, edge in (_BACKWARDS, span.start), (_FORWARDS, span.end):
            beyond = edge  # the search goes on from the end of the last event found
            for gap in gaps:
                # A frame that is exactly so far away counts.
                rows = self._db.rows(sql.format(**side), span.deployment, edge, gap - 1e-3, beyond)
                if not rows:
                    break
                image, found[image], beyond = rows[0]
        return found

    def _beside(self, image: int, limit: int, side: Mapping[str, str]) -> list[tuple[float, int]]:
        """Each with its seconds from that image."""
        (this,) = self._db.rows("select event, moment, file, id from images where id = ?", image)
        sql = """
            select abs(moment - ?2), id from images
            where event = ?1 and (moment, file, id) {sign} (?2, ?3, ?4)
            order by moment {order}, file {order}, id {order} limit ?5
        """
        return self._db.rows(sql.format(**side), *this, limit)

    def _is_short(self, first: int, last: int, moment: float) -> bool:
        sql = """
            select max(?3, (select max(moment) from images where event = ?2))
                - min(?3, (select min(moment) from images where event = ?1))
        """
        return bool(self._db.value(sql, first, last, moment) <= self._longest)

    def _new(self) -> int:
        return int(self._db.value("select max(event) from images") or 0) + 1
