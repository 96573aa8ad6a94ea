"""The survey as one HTML file, which needs nothing beside it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal

import jinja2

from edge_agoe.records.deployment import Deployment, time_zone
from edge_agoe.records.filters import Filters
from edge_agoe.records.images import ImageRecord
from edge_agoe.records.visits import Visit, find_visits
from edge_agoe.report.accuracy import Scores
from edge_agoe.report.site_map import Place, draw_map
from edge_agoe.report.sites import find_sites, operation
from edge_agoe.report.sun import sun_time
from edge_agoe.tables.rates import Activity, Estimates, Rate
from edge_agoe.tables.study import Study

# A longer run of weeks with no image is drawn as a break, as a wrong clock leaves decades.
LONGEST_GAP_WEEKS, GAP_WEEKS = 26, 4

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)

Split = tuple[int, int]  # visits that a ranger confirmed, and those that only a machine saw
Picture = tuple[str, ImageRecord, Visit]  # with its data URL


@dataclass(frozen=True)
class _Species:
    name: str
    taxon: str | None
    visits: Split
    weeks: list[Split]  # for the report's weeks, with its gaps
    hours: list[Split]
    sun_hours: list[Split]
    rate: Rate | None
    activity: list[Activity]
    outside_effort: int  # visits
    pictures: Sequence[Picture]


class Report:
    """`visits` has the commonest species first."""

    def __init__(self, study: Study, filters: Filters, independence: float) -> None:
        self._study, self._filters, self._independence = study, filters, independence
        self._deployments, wanted = study.deployments(), set(filters.species)
        records = [record for archive in study.archives for record in archive.records(filters)]
        self._days = {record.taken.date() for record in records if record.dated}
        self.records = [r for r in records if not wanted or wanted & {e.species for e in r.best}]
        self._efforts, self._findings = study.check(filters)
        self._estimates = Estimates(study, filters, self._efforts, independence)
        rates = self._estimates.rates()
        self._rates = {r.species: r for r in rates if r.species not in study.not_species}
        visits = defaultdict[str, list[Visit]](list, {name: [] for name in self._rates})
        for visit in find_visits(records, self._deployments, independence):
            if not wanted or visit.what.species in wanted:
                visits[visit.what.species].append(visit)
        self.visits = dict(sorted(visits.items(), key=lambda item: (-len(item[1]), item[0])))

    def render(
        self,
        *,
        people: Literal["pictured", "counted", "left out"] | None,
        exact_positions: bool,
        failed: int,
        pictures: Mapping[str, Sequence[Picture]] = {},
        scores: Scores | None = None,
        benefit: Sequence[str] = (),
    ) -> str:
        """Only a station has the last three."""
        records, deployments, weeks = self.records, self._deployments, week_axis(self._days)
        sites = find_sites(self._efforts, (v for each in self.visits.values() for v in each))
        in_effort = sum((site.events for site in sites if site.trap_nights), Counter[str]())
        activity = self._estimates.activity()
        species = [
            _Species(
                name,
                self._study.scientific_names.get(name),
                _split(each),
                _binned([(monday(v.records[0].taken.date()), v) for v in each], weeks),
                _binned([(v.records[0].taken.hour, v) for v in each], range(24)),
                _binned([(_sun_hour(v.records[0], deployments), v) for v in each], range(24)),
                self._rates.get(name),
                [hour for hour in activity if hour.species == name],
                len(each) - in_effort[name],
                pictures.get(name, ()),
            )
            for name, each in self.visits.items()
        ]
        return _templates.get_template("report.html").render(
            title=self._study.project.title or "Camera trap report",
            span=self._days and (min(self._days), max(self._days)),
            sites=sites,
            findings=self._findings,
            people=people,
            exact_positions=exact_positions,
            operation=operation(self._efforts),
            map=draw_map([Place(s.name, *s.position, s.rate) for s in sites if s.position]),
            filters=_describe(self._filters, deployments),
            images=len(records),
            by_ranger=sum(record.by_ranger for record in records),
            undated=sum(not record.dated for record in records),
            unclassified=sum(not record.best for record in records),
            failed=failed,
            independence=self._independence,
            weeks=weeks,
            species=species,
            scores=scores,
            benefit=benefit,
        )


def _describe(filters: Filters, deployments: Mapping[int, Deployment]) -> list[str]:
    places = (deployments[id_] for id_ in dict.fromkeys(filters.deployments))
    names = ", ".join(each.name if each.named else each.site_name for each in places)
    least = filters.min_confidence
    said = (
        ", ".join(filters.species),
        names and f"at {names}",
        filters.since and f"from {filters.since}",
        filters.until and f"until {filters.until}",
        least is not None and f"with a confidence of {least:g} or more",
        filters.by_ranger and "labelled by a ranger",
        filters.guesses and "with every best guess named",
    )
    return [each for each in said if isinstance(each, str) and each]


def _split(visits: Sequence[Visit]) -> Split:
    confirmed = sum(visit.what.source == "ranger" for visit in visits)
    return confirmed, len(visits) - confirmed


def _binned(visits: Iterable[tuple[Hashable, Visit]], bins: Iterable[Hashable]) -> list[Split]:
    by_bin = defaultdict(list)
    for key, visit in visits:
        if visit.records[0].dated:
            by_bin[key].append(visit)
    return [_split(by_bin[key]) for key in bins]


def _sun_hour(record: ImageRecord, deployments: Mapping[int, Deployment]) -> int | None:
    place = deployments[record.deployment]
    if place.latitude is None or place.longitude is None or not place.timezone:
        return None
    moment = record.taken.replace(tzinfo=time_zone(place.timezone))
    hours = sun_time(moment, place.latitude, place.longitude)
    return None if hours is None else int(hours)


def monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def week_axis(days: Iterable[date]) -> list[date | None]:
    """None stands for a part of a gap that is too long to draw."""
    weeks = set(map(monday, days))
    for first, last in pairwise(sorted(weeks)):
        if (gap := (last - first).days // 7) <= LONGEST_GAP_WEEKS:
            weeks.update(first + timedelta(weeks=step) for step in range(gap))
    axis: list[date | None] = [*sorted(weeks)[:1]]
    for first, last in pairwise(sorted(weeks)):
        axis += [None] * GAP_WEEKS * ((last - first).days > 7) + [last]
    return axis
