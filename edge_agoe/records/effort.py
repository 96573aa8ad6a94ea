"""How long each deployment's camera ran, which every rate and every absence rests on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import pairwise
from typing import NamedTuple

from edge_agoe.records.deployment import (
    DAY,
    SECOND,
    Contents,
    Deployment,
    first_second,
    is_day,
    last_second,
    midpoint,
)

# A camera is silent after so many nights with no picture, if chance would seldom give that.
LEAST_NIGHTS, CHANCE = 7, 0.01

Span = tuple[datetime, datetime]


class Doubt(NamedTuple):
    """Days on which a species, or with None any species, may have been seen and not recorded."""

    deployment: int
    first: date = date.min
    last: date = date.max
    species: str | None = None

    def spans(self, span: Span) -> bool:
        is_inside = self.first <= span[0].date() and (span[1] - SECOND).date() <= self.last
        return is_inside and (self.first, self.last) != (date.min, date.max)


@dataclass(frozen=True)
class Effort:
    """A deployment within the days that were asked for. It has no dates unless a user gave them."""

    deployment: Deployment
    contents: Contents
    start: str | None
    end: str | None
    on_cards: Sequence[Span] = ()  # from each card's first day with a picture to its last
    silences: Sequence[Span] = ()

    @classmethod
    def of(
        cls,
        deployment: Deployment,
        contents: Contents,
        cards: Sequence[Sequence[date]],
        since: date | None = None,
        until: date | None = None,
        unread: Sequence[Doubt] = (),
        now: datetime | None = None,
    ) -> "Effort":
        """`cards` has each card's days with a picture, in order. `unread` is of its failed files.

        A day that was asked for can stand for a missing date, if there are images beyond it.
        """
        first = deployment.start or contents.first_image
        last = deployment.end or contents.last_image
        start, end = deployment.start, deployment.end
        if first and since and _day(first) < since:
            start = datetime.combine(since, time()).isoformat()
        if last and until and _day(last) > until:
            end = datetime.combine(until, time(23, 59, 59)).isoformat()
        if not (start and end and first and last):
            return cls(deployment, contents, start, end)
        # The pictures of setting it up and fetching it may be a day outside its dates.
        near = ([d for d in days if _day(first) - DAY <= d <= _day(last) + DAY] for days in cards)
        cards = [days for days in near if days]
        on_cards = joined(whole_days(days[0], days[-1]) for days in cards)
        said = deployment.ran_until, None if contents.images else deployment.empty_until
        known = joined([*on_cards, *(whole_days(date.min, _day(day)) for day in said if day)])
        whole, down = whole_days(_day(first), _day(last)), _downtime(deployment)
        deployed = nights(without(whole, down))
        silences = [
            gap
            for gap in without(whole, known)
            if not cards
            or gap[0] <= (now or datetime.now()) + DAY < gap[1]  # it has not ended yet
            or any(each.spans(gap) for each in unread)  # as when a card was pulled too soon
            or is_silence(nights(without(gap, down)), deployed, cards)
        ]
        return cls(deployment, contents, start, end, on_cards, silences)

    @property
    def is_outside(self) -> bool:
        """Of the days that were asked for."""
        return bool(self.start and self.end and first_second(self.start) > last_second(self.end))

    @property
    def period(self) -> Span | None:
        if not (self.start and self.end) or self.is_outside:
            return None
        start, end = midpoint(self.start), _to_midnight(midpoint(self.end))
        return start, max(start, end)

    @property
    def downtime(self) -> list[Span]:
        return _downtime(self.deployment)

    @property
    def gaps(self) -> list[Span]:
        return joined([*self.downtime, *self.silences])

    @property
    def running(self) -> list[Span]:
        return without(self.period, self.gaps) if self.period else []

    @property
    def unobserved(self) -> list[Span]:
        """The part of its period that nobody looked at, and that no user has called downtime."""
        return without(self.period, joined([*self.running, *self.downtime])) if self.period else []

    @property
    def trap_nights(self) -> float | None:
        return nights(self.running) if self.start and self.end else None

    def holds(self, taken: datetime) -> bool:
        """Whether a record from then counts against this effort."""
        if not (self.start and self.end):
            return False
        is_down = any(start <= taken < end for start, end in self.downtime)
        return first_second(self.start) <= taken <= last_second(self.end) and not is_down


def by_site(efforts: Iterable[Effort]) -> dict[str, list[Effort]]:
    sites = defaultdict(list)
    for each in efforts:
        sites[each.deployment.site_name].append(each)
    return dict(sites)


def running_at(site: Iterable[Effort]) -> list[Span]:
    """Cameras that share a site count as one, as their records do."""
    return joined(span for each in site for span in each.running)


def whole_days(first: date, last: date) -> Span:
    return datetime.combine(first, time()), datetime.combine(last, time()) + DAY


def in_days(span: Span) -> tuple[str, str]:
    return str(span[0].date()), str((span[1] - SECOND).date())


def nights(spans: Iterable[Span]) -> float:
    return sum((end - start) / DAY for start, end in spans)


def joined(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1][1]:
            whole[-1] = whole[-1][0], max(end, whole[-1][1])
        else:
            whole.append((start, end))
    return whole


def without(span: Span, gaps: Sequence[Span]) -> list[Span]:
    """`gaps` are in order and apart."""
    starts = [span[0], *(max(span[0], end) for _, end in gaps)]
    ends = [*(min(span[1], start) for start, _ in gaps), span[1]]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


def are_days(efforts: Iterable[Effort]) -> bool:
    """No time of day is known, or needed."""
    spans = (span for e in efforts for span in ((e.start, e.end), *e.deployment.downtime))
    return all(bound and is_day(bound) for span in spans for bound in span)


def _downtime(deployment: Deployment) -> list[Span]:
    """A day alone means all of it."""
    return joined((first_second(a), _to_midnight(last_second(b))) for a, b in deployment.downtime)


def _day(moment: str) -> date:
    return first_second(moment).date()


def _to_midnight(end: datetime) -> datetime:
    """A period that ends with a day's last second has all of that day."""
    return datetime.combine(end.date(), time()) + DAY if end.time() == time(23, 59, 59) else end


def is_silence(nights: float, deployed: float, cards: Sequence[Sequence[date]]) -> bool:
    """Whether so many of its nights with no picture are too many for this camera.

    `cards` has each card's days with a picture. Days count, and not pictures, which come in bursts.
    Animals also come in spells, so the longest quiet that ended in a picture is a second measure.
    """
    quiet = max(((b - a).days for days in cards for a, b in pairwise(days)), default=0)
    if nights < LEAST_NIGHTS or nights <= 2 * quiet:
        return False
    # The chance that all those days would miss these nights, if they fell at random.
    return (1 - nights / deployed) ** len(set().union(*cards)) < CHANCE
