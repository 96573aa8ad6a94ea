"""How long each deployment's camera ran, which every rate and every absence rests on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time

from edge_agoe.records.deployment import (
    DAY,
    Contents,
    Deployment,
    first_second,
    is_day,
    last_second,
    midpoint,
)

Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class Effort:
    """A deployment within the days that were asked for. It has no dates if nothing gives any."""

    deployment: Deployment
    contents: Contents
    start: str | None
    end: str | None

    @classmethod
    def of(
        cls, deployment: Deployment, contents: Contents, since: date | None, until: date | None
    ) -> "Effort":
        """A date that no user gave is that of its first or last image."""
        start, end = deployment.start or contents.first_image, deployment.end or contents.last_image
        if start and since and first_second(start).date() < since:
            start = datetime.combine(since, time()).isoformat()
        if end and until and first_second(end).date() > until:
            end = datetime.combine(until, time(23, 59, 59)).isoformat()
        return cls(deployment, contents, start, end)

    @property
    def is_estimated(self) -> bool:
        return not (self.deployment.start and self.deployment.end)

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
        """A day alone means all of it."""
        given = self.deployment.downtime
        return joined((first_second(a), _to_midnight(last_second(b))) for a, b in given)

    @property
    def running(self) -> list[Span]:
        return without(self.period, self.downtime) if self.period else []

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
    bounds = (
        bound
        for each in efforts
        for span in ((each.start, each.end), *each.deployment.downtime)
        for bound in span
    )
    return all(bound and is_day(bound) for bound in bounds)


def _to_midnight(end: datetime) -> datetime:
    """A period that ends with a day's last second has all of that day."""
    return datetime.combine(end.date(), time()) + DAY if end.time() == time(23, 59, 59) else end
