"""What the fleet recorded, by species, week and site. Its cost does not grow with the fleet."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial

from edge_agoe.records.deployment import DAY as ONE_DAY
from edge_agoe.records.deployment import from_moment
from edge_agoe.records.effort import nights, running_at
from edge_agoe.records.names import printable
from edge_agoe.report.render import monday, week_axis
from edge_agoe.report.site_map import Map, Place, draw_map
from edge_agoe.report.sites import position_of
from edge_agoe.server import health
from edge_agoe.server.access import station_named
from edge_agoe.server.store import Store
from edge_agoe.server.store.sightings import DAY, UNDATED, Scope, Site
from edge_agoe.server.survey.archive import SentArchive, read_archives, read_events
from edge_agoe.server.survey.updates import read_names
from edge_agoe.tables.lookup import Asked

SITES_A_PAGE = 100
LATEST = 20
STATIONS_IN_DOUBT = 10

_EPOCH = date(1970, 1, 1)


@dataclass
class SiteRow:
    name: str
    archive: SentArchive
    position: tuple[float, float] | None
    trap_nights: float
    unobserved: float  # nights for which no card has been read
    is_unassigned: bool
    events: Counter[str] = field(default_factory=Counter)
    last: int = UNDATED


@dataclass(frozen=True)
class Overview:
    """A pair of numbers is the events that a ranger confirmed, and the others."""

    choices: Sequence[str]
    scientific_names: Mapping[str, str]
    totals: list[tuple[str, list[int]]]
    weeks: list[date | None]
    by_week: list[list[int]]
    sites: list[SiteRow]
    more: bool
    map: Map | None
    latest: list[tuple[datetime | None, str, int | None, bool, str, str]]
    doubts: list[tuple[int, str, str]]  # a station's id and name, and why
    doubted: int


def read_overview(store: Store, asked: Asked, senders: Sequence[str], page: int) -> Overview:
    names, stations = read_names(store), [station_named(store, name).id for name in senders]
    species = asked.filters(names.find(asked.species), {}).species or names.keys
    name_of = {key: name for name in species for key in names.keys[name]}
    first = (
        ((asked.since or date.min) - _EPOCH).days if asked.since or asked.until else UNDATED // DAY
    )
    days = range(first, ((asked.until or date.max) - _EPOCH).days + 1)
    scope = Scope(name_of, [e.id for e in store.surveys.all(stations)] if stations else None, days)
    totals = defaultdict[str, list[int]](lambda: [0, 0])
    by_week = defaultdict[date | None, list[int]](lambda: [0, 0])
    for key, day, confirmed, others in store.sightings.by_day(scope):
        week = None if day * DAY == UNDATED else monday(_EPOCH + day * ONE_DAY)
        for pair in totals[name_of[key]], by_week[week]:
            pair[:] = pair[0] + confirmed, pair[1] + others
    by_week.pop(None, None)
    weeks = week_axis(filter(None, by_week))
    places = store.sightings.sites(scope, page * SITES_A_PAGE + 1, with_events=bool(asked.species))
    sites = _sites(store, places[(page - 1) * SITES_A_PAGE :][:SITES_A_PAGE], asked)
    for survey, site, key, count, last in store.sightings.at(scope, sites):
        row = sites[survey, site]
        row.events[name_of[key]] += count
        row.last = max(row.last, last)
    latest = store.sightings.latest(scope, LATEST)
    station_of = {each.id: each.name for each in store.surveys.beside({s.survey for s in latest})}
    doubted, doubts = store.surveys.in_doubt(health.silent_since(), STATIONS_IN_DOUBT)
    placed = (Place(s.name, *s.position, s.events.total()) for s in sites.values() if s.position)
    return Overview(
        choices=sorted(names.keys),
        scientific_names=names.scientific_names,
        totals=sorted(totals.items(), key=lambda item: (-sum(item[1]), item[0])),
        weeks=weeks,
        by_week=[by_week[week] for week in weeks],
        sites=list(sites.values()),
        more=len(places) > page * SITES_A_PAGE,
        map=draw_map(list(placed)),
        latest=[
            (
                taken(s.moment),
                name_of[s.species],
                s.animals,
                bool(s.confirmed),
                s.site,
                station_of[s.survey],
            )
            for s in latest
        ],
        doubts=[(id_, name, doubt(*state)) for id_, name, *state in doubts],
        doubted=doubted,
    )


def taken(moment: int) -> datetime | None:
    return None if moment == UNDATED else from_moment(moment)


def doubt(as_of: int | None, behind: bool, unread: bool) -> str:
    """Why a station may have recorded more than the server knows, or ""."""
    if not as_of:
        return "It has images that it is still working on." if behind else "It has sent no events."
    day = f"{from_moment(as_of):%Y-%m-%d}"
    said = (
        (as_of < health.silent_since() and not behind, f"It has been silent since {day}."),
        (behind, f"It has newer answers than those of {day}, which it has yet to send."),
        (unread, "It has cards that are unread or unassigned."),
    )
    return " ".join(text for is_so, text in said if is_so)


def _sites(store: Store, places: Sequence[Site], asked: Asked) -> dict[Site, SiteRow]:
    surveys, groups = store.surveys.beside({survey for survey, _ in places}), defaultdict(list)
    archives = {a.survey.id: a for a in read_archives(store, surveys, partial(read_events, store))}
    for id_, archive in archives.items():
        for each in archive.coverage.deployments.values():
            groups[id_, printable(each.site_name)].append(each)
    rows = {}
    for place in filter(groups.__contains__, places):
        own, archive = groups[place], archives[place[0]]
        assigned = [each for each in own if not each.is_unassigned]
        efforts = archive.coverage.efforts(assigned, asked.since, asked.until)
        now = datetime.now()
        unobserved = nights((a, min(b, now)) for e in efforts for a, b in e.unobserved if a < now)
        ran = nights(running_at(efforts))
        rows[place] = SiteRow(place[1], archive, position_of(own), ran, unobserved, not assigned)
    return rows
