"""The report's view across sites: their effort, their rates, when they ran and where they are."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from edge_agoe.records.deployment import Deployment
from edge_agoe.records.effort import Effort, Span, by_site, nights, running_at
from edge_agoe.records.visits import Visit


@dataclass(frozen=True)
class Site:
    name: str
    trap_nights: float
    events: Counter[str]  # by species: the independent ones while a camera was running
    position: tuple[float, float] | None  # latitude and longitude

    @property
    def rate(self) -> float:
        return self.events.total() / self.trap_nights if self.trap_nights else 0


@dataclass(frozen=True)
class Operation:
    """Each bar is a start and a length, as shares of the time from the first day to the last."""

    first: date
    last: date
    rows: list[tuple[Effort, tuple[float, float], list[tuple[float, float]]]]  # deployed, running


def position_of(deployments: Iterable[Deployment]) -> tuple[float, float] | None:
    places = ((each.latitude, each.longitude) for each in deployments)
    return next(((a, b) for a, b in places if a is not None and b is not None), None)


def find_sites(efforts: Sequence[Effort], visits: Iterable[Visit]) -> list[Site]:
    by_deployment, sites = {each.deployment.id: each for each in efforts}, {}
    for name, group in by_site(efforts).items():
        position = position_of(each.deployment for each in group)
        sites[name] = Site(name, nights(running_at(group)), Counter(), position)
    for visit in visits:
        known = ((by_deployment.get(r.deployment), r) for r in visit.records if r.dated)
        if any(effort and effort.holds(record.taken) for effort, record in known):
            sites[visit.site].events[visit.what.species] += 1
    return list(sites.values())


def operation(efforts: Sequence[Effort]) -> Operation | None:
    periods = [(each, period) for each in efforts if (period := each.period)]
    if not periods:
        return None
    first, last = min(p[0] for _, p in periods), max(p[1] for _, p in periods)

    def share(start: datetime, end: datetime) -> float:
        return (end - start).total_seconds() / max(1, (last - first).total_seconds())

    def bar(span: Span) -> tuple[float, float]:
        return share(first, span[0]), share(*span)

    rows = [(each, bar(period), list(map(bar, each.running))) for each, period in periods]
    return Operation(first.date(), last.date(), rows)
