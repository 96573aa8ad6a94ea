"""The survey as one HTML file, which needs nothing beside it."""

import base64
import io
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import islice, pairwise

import jinja2

from edge_agoe.accuracy.benefit import describe
from edge_agoe.predict.completion import complete
from edge_agoe.records.boxes import Box
from edge_agoe.records.deployment import Deployment, time_zone
from edge_agoe.records.images import Identification, ImageRecord
from edge_agoe.records.visits import Visit, find_visits
from edge_agoe.report.accuracy import score
from edge_agoe.report.sites import draw_map, find_sites, operation
from edge_agoe.report.sun import sun_time
from edge_agoe.station.state import Station
from edge_agoe.store.copies import Copies
from edge_agoe.store.selection import Selection
from edge_agoe.survey.coverage import check_coverage
from edge_agoe.survey.metadata import read_project
from edge_agoe.survey.rates import Activity, Counts, Rate
from edge_agoe.vision.crops import with_boxes

BEST_FRAMES = 3
PICTURED_SPECIES = 60
# A longer run of weeks with no image is drawn as a break, as a wrong clock leaves decades.
LONGEST_GAP_WEEKS, GAP_WEEKS = 26, 4

_PICTURE_SIDE = 400
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)

Split = tuple[int, int]  # visits that a ranger confirmed, and those that only a machine saw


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
    pictures: list[tuple[str, ImageRecord, Visit]]


def render_report(
    station: Station,
    selection: Selection,
    independence: float,
    *,
    with_people: bool = False,
    exact_positions: bool = False,
) -> str:
    store = station.store
    selection = complete(station, selection, check_all=station.people.hide and not with_people)
    hidden = None if with_people else station.people.hidden()
    records = list(store.records.select(replace(selection, species=(), hidden=hidden)))
    deployments, taxa = store.deployments.all(), store.metadata.all_taxa()
    visits = defaultdict(list)
    for visit in find_visits(records, deployments, independence):
        if not selection.species or visit.what.species in selection.species:
            visits[visit.what.species].append(visit)
    wanted = set(selection.species)
    chosen = [r for r in records if not wanted or wanted & {each.species for each in r.best}]
    pictured = {r.image for each in visits.values() for visit in each for r in visit.records}
    pictured = pictured if with_people else station.people.shareable(pictured)
    efforts, findings = check_coverage(store, selection)
    sites = find_sites(efforts, (visit for each in visits.values() for visit in each))
    dated = [record.taken.date() for record in records if record.dated]
    weeks = _weeks(dated)
    counts = Counts.read(store, selection, independence)
    groups = store.metadata.not_species()
    rates = {each.species: each for each in counts.rates(efforts) if each.species not in groups}
    for name in rates.keys() - set(hidden.species if hidden else ()):
        visits.setdefault(name, [])
    activity = counts.activity()
    species = [
        _Species(
            name,
            taxa.get(name),
            _split(each),
            _binned([(_monday(v.records[0].taken.date()), v) for v in each], weeks),
            _binned([(v.records[0].taken.hour, v) for v in each], range(24)),
            _binned([(_sun_hour(v.records[0], deployments), v) for v in each], range(24)),
            rates.get(name),
            [hour for hour in activity if hour.species == name],
            _pictures(store.copies, each, pictured) if each and place < PICTURED_SPECIES else [],
        )
        for place, (name, each) in enumerate(
            sorted(visits.items(), key=lambda i: (-len(i[1]), i[0]))
        )
    ]
    return _templates.get_template("report.html").render(
        title=read_project(store).title or "Camera trap report",
        span=dated and (min(dated), max(dated)),
        sites=sites,
        findings=findings,
        with_people=with_people,
        exact_positions=exact_positions,
        operation=operation(efforts),
        map=draw_map(sites),
        filters=_describe(selection, deployments),
        images=len(chosen),
        by_ranger=sum(record.by_ranger for record in chosen),
        undated=sum(not record.dated for record in chosen),
        unclassified=sum(not record.best for record in chosen),
        failed=len(store.records.failures(selection)),
        independence=independence,
        people_hidden=hidden is not None,
        weeks=weeks,
        species=species,
        scores=score(chosen),
        benefit=describe(store.rounds.current_benefit(), store.skipping.saving()),
    )


def _describe(selection: Selection, deployments: Mapping[int, Deployment]) -> list[str]:
    places = (deployments[id_] for id_ in dict.fromkeys(selection.deployments))
    names = ", ".join(each.name if each.named else each.site_name for each in places)
    least = selection.min_confidence
    said = (
        ", ".join(selection.species),
        names and f"at {names}",
        selection.since and f"from {selection.since}",
        selection.until and f"until {selection.until}",
        least is not None and f"with a confidence of {least:g} or more",
        selection.by_ranger and "labelled by a ranger",
        selection.guesses and "with every best guess named",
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


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _weeks(days: Iterable[date]) -> list[date | None]:
    """None stands for a part of a gap that is too long to draw."""
    weeks = set(map(_monday, days))
    for first, last in pairwise(sorted(weeks)):
        if (gap := (last - first).days // 7) <= LONGEST_GAP_WEEKS:
            weeks.update(first + timedelta(weeks=step) for step in range(gap))
    axis: list[date | None] = [*sorted(weeks)[:1]]
    for first, last in pairwise(sorted(weeks)):
        axis += [None] * GAP_WEEKS * ((last - first).days > 7) + [last]
    return axis


def _pictures(
    copies: Copies, visits: Sequence[Visit], allowed: Container[int]
) -> list[tuple[str, ImageRecord, Visit]]:
    """From different visits. A ranger's come first, and then the surest and largest animals."""
    species = visits[0].what.species

    def what(record: ImageRecord) -> Identification:
        return next(each for each in record.best if each.species == species)

    def merit(record: ImageRecord) -> tuple[bool, float, float]:
        guess = record.prediction
        sureness = (guess.confidence or 0) if guess and guess.species == species else 0
        return record.by_ranger, what(record).clarity[1] * (1 + sureness), sureness

    shown = (([r for r in each.records if r.image in allowed], each) for each in visits)
    best = [(max(records, key=merit), each) for records, each in shown if records]
    best.sort(key=lambda pair: merit(pair[0]), reverse=True)
    kept = islice((pair for pair in best if copies.has(pair[0].image)), BEST_FRAMES)
    return [
        (_inline(copies.of(record.image), what(record).boxes), record, visit)
        for record, visit in kept
    ]


def _inline(small_copy: bytes, boxes: Sequence[Box]) -> str:
    file = io.BytesIO()
    with with_boxes(small_copy, ((box, "") for box in boxes)) as image:
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        image.save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
