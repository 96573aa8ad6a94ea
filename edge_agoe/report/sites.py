"""The report's view across sites: their effort, their rates, when they ran and where they are."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from edge_agoe.records.effort import Effort, Span, by_site, nights, running_at
from edge_agoe.records.visits import Visit

MAP_WIDTH, MAP_HEIGHT = 440, 300

_MARGIN = 50
_METRES_A_DEGREE = 111_195
_LEAST_METRES = 200  # across the map, so that one site has one too


@dataclass(frozen=True)
class Site:
    name: str
    trap_nights: float
    events: Counter[str]  # by species: the independent ones while a camera was running
    position: tuple[float, float] | None  # latitude and longitude


@dataclass(frozen=True)
class Operation:
    """Each bar is a start and a length, as shares of the time from the first day to the last."""

    first: date
    last: date
    rows: list[tuple[Effort, tuple[float, float], list[tuple[float, float]]]]  # deployed, running


@dataclass(frozen=True)
class Map:
    points: list[tuple[Site, float, float, float]]  # x, y and radius
    scale: tuple[float, str]  # a bar's length, and what it stands for


def find_sites(efforts: Sequence[Effort], visits: Iterable[Visit]) -> list[Site]:
    by_deployment, sites = {each.deployment.id: each for each in efforts}, {}
    for name, group in by_site(efforts).items():
        places = ((each.deployment.latitude, each.deployment.longitude) for each in group)
        position = next(((a, b) for a, b in places if a is not None and b is not None), None)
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


def draw_map(sites: Sequence[Site]) -> Map | None:
    """North is up. A circle's area grows with the site's rate."""
    placed = [(site, *site.position) for site in sites if site.position]
    if not placed:
        return None
    squeeze = math.cos(math.radians(sum(latitude for _, latitude, _ in placed) / len(placed)))
    xs = [
        ((lon - placed[0][2] + 180) % 360 - 180) * squeeze * _METRES_A_DEGREE for *_, lon in placed
    ]
    ys = [-latitude * _METRES_A_DEGREE for _, latitude, _ in placed]
    zoom = min(
        (side - 2 * _MARGIN) / max(max(metres) - min(metres), _LEAST_METRES)
        for side, metres in ((MAP_WIDTH, xs), (MAP_HEIGHT, ys))
    )
    rates = [s.events.total() / s.trap_nights if s.trap_nights else 0 for s, *_ in placed]
    points = [
        (
            site,
            MAP_WIDTH / 2 + zoom * (x - (min(xs) + max(xs)) / 2),
            MAP_HEIGHT / 2 + zoom * (y - (min(ys) + max(ys)) / 2),
            3 + 9 * math.sqrt(own / (max(rates) or 1)),
        )
        for (site, *_), x, y, own in zip(placed, xs, ys, rates, strict=True)
    ]
    longest = MAP_WIDTH / 4 / zoom
    unit = 10 ** math.floor(math.log10(longest))
    metres = max(step * unit for step in (1, 2, 5) if step * unit <= longest)
    return Map(
        points, (metres * zoom, f"{metres / 1000:g} km" if metres >= 1000 else f"{metres} m")
    )
