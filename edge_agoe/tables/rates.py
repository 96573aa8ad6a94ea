"""Each species' independent events, its rate and its activity by hour, with 95% intervals."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import add

import numpy as np

from edge_agoe.accuracy.totals import Floats, Population, Sums, Totals, estimate_totals
from edge_agoe.records.deployment import Deployment, from_moment
from edge_agoe.records.effort import Effort, by_site, nights, running_at
from edge_agoe.records.filters import Filters
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY
from edge_agoe.records.species import UNKNOWN
from edge_agoe.records.summaries import EventSummary
from edge_agoe.tables.study import Study

_NOT_SPECIES = {ANIMAL, CANT_TELL, EMPTY, UNKNOWN}


@dataclass(frozen=True)
class Estimate:
    """Of independent events. There is none while some events are unchecked and none is drawn."""

    species: str
    confirmed: int
    events: float | None
    low: float
    high: float
    sample: int
    answers_to_halve: int


@dataclass(frozen=True)
class Rate(Estimate):
    """The rate is per 100 trap-nights, and counts only events while a camera was running."""

    trap_nights: float
    rate: float | None
    rate_low: float | None
    rate_high: float | None


@dataclass(frozen=True)
class Activity(Estimate):
    hour: int


class Counts:
    """An event counts for a species if it begins a visit, which the events before it decide."""

    def __init__(
        self,
        events: Sequence[EventSummary],
        deployments: Mapping[int, Deployment],
        minutes: float,
        species: Collection[str] = (),
    ) -> None:
        sites = defaultdict(list)
        for each in events:
            sites[deployments[each.deployment].site_name if each.dated else each.event].append(each)
        self._sites, self._gap = list(sites.values()), 60 * minutes
        self._events = [each for site in self._sites for each in site]
        self.species = list(species) or _species_in(events)
        predicted, counted = np.zeros((2, len(events), len(self.species)))
        first = 0
        for site in self._sites:
            rows = slice(first, first := first + len(site))
            predicted[rows], counted[rows] = self._beginnings(site)
        flags = (
            np.array([getattr(e, key) for e in self._events], bool) for key in ("checked", "drawn")
        )
        strata = np.array([each.stratum for each in self._events], np.int64)
        self.population = Population(predicted, counted, next(flags), next(flags), strata)

    def commonest(self) -> Estimate | None:
        found = _estimates(self.species, estimate_totals(self.population))
        return min(found, key=_commonest_first, default=None)

    def sums(self, running: Mapping[int, Effort]) -> list[Sums]:
        """Of all the events, of those while a camera was `running`, and of those in each hour."""
        is_held = [
            each.dated
            and each.deployment in running
            and running[each.deployment].holds(from_moment(each.start))
            for each in self._events
        ]
        hours = np.array([each.start // 3600 % 24 if each.dated else -1 for each in self._events])
        parts = np.array(is_held, bool), *(hours == hour for hour in range(24))
        return list(map(Sums.of, [self.population, *map(self.population.within, parts)]))

    def deciding(self) -> Iterator[int]:
        """Unchecked events on which it depends whether a drawn one begins a visit."""
        for site in self._sites:
            for place, first in enumerate(self._reaches(site)):
                species = (
                    site[place].confirmed.keys() - _NOT_SPECIES if site[place].drawn else set()
                )
                for earlier in (site[n] for n in range(place - 1, first - 1, -1) if species):
                    species -= earlier.confirmed.keys()
                    if not (earlier.checked or earlier.evicted):
                        yield earlier.event

    def _reaches(self, site: Sequence[EventSummary]) -> list[int]:
        """For each event, the place of the first that it is not independent of."""
        ends, starts = (
            np.maximum.accumulate([e.end for e in site]),
            np.array([e.start for e in site]),
        )
        firsts = np.searchsorted(ends, starts - self._gap, "right")
        return list(np.minimum(firsts, np.arange(len(site))))

    def _beginnings(self, site: Sequence[EventSummary]) -> tuple[Floats, Floats]:
        chances = np.array(
            [[each.chances.get(name, 0) for name in self.species] for each in site], float
        )
        firsts, is_open = self._reaches(site), np.array([[not each.checked] for each in site])

        def none_before(shown: Floats) -> Floats:
            logs = np.pad(np.log1p(-shown.clip(max=0.999)).cumsum(axis=0), ((1, 0), (0, 0)))
            return np.asarray(np.exp(logs[:-1] - logs[firsts]))

        begins, last = np.zeros_like(chances), dict[str, float]()
        columns = {name: column for column, name in enumerate(self.species)}
        for row, each in enumerate(site):
            for name in each.confirmed.keys() & columns:
                start, end = each.confirmed[name]
                begins[row, columns[name]] = start - last.get(name, -np.inf) >= self._gap
                last[name] = max(end, last.get(name, end))
        return chances * none_before(chances), begins * none_before(chances * is_open)


class Estimates:
    """Each station is a stratum, with its own sample."""

    def __init__(
        self, study: Study, filters: Filters, efforts: Sequence[Effort], minutes: float
    ) -> None:
        sites = [group for group in by_site(efforts).values() if nights(running_at(group))]
        self._trap_nights = sum(nights(running_at(group)) for group in sites)
        running = {each.deployment.id: each for group in sites for each in group}
        self._species = list(filters.species) or _species_in(
            event for archive in study.archives for event in archive.summaries(filters)
        )
        sums = Counts([], {}, minutes, self._species).sums({})
        for each in study.archives:
            own = Counts(each.summaries(filters), each.coverage.deployments, minutes, self._species)
            sums = list(map(add, sums, own.sums(running)))
        self._whole, self._held, *self._hours = sums

    def rates(self) -> list[Rate]:
        """The commonest first."""
        held, trap_nights, rates = self._held.totals(), self._trap_nights, []
        for column, total in enumerate(_estimates(self._species, self._whole.totals())):
            rate, low, high = (
                round(100 * float(each[column]) / trap_nights, 3) if trap_nights else None
                for each in (held.estimate, held.low, held.high)
            )
            rates.append(
                Rate(
                    **vars(total),
                    trap_nights=round(trap_nights, 3),
                    rate=rate if _has_estimate(held) else None,
                    rate_low=low,
                    rate_high=high,
                )
            )
        return sorted(rates, key=_commonest_first)

    def activity(self) -> list[Activity]:
        """On the cameras' clocks."""
        found = [
            Activity(**vars(each), hour=hour)
            for hour, sums in enumerate(self._hours)
            for each in _estimates(self._species, sums.totals())
        ]
        return sorted(found, key=lambda each: each.species)


def _estimates(species: Sequence[str], totals: Totals) -> Iterator[Estimate]:
    for column, name in enumerate(species):
        figures = totals.estimate, totals.low, totals.high
        events, low, high = (round(float(each[column]), 1) for each in figures)
        counts = round(totals.counted[column]), events if _has_estimate(totals) else None
        yield Estimate(name, *counts, low, high, totals.sample, int(totals.to_halve[column]))


def _commonest_first(each: Estimate) -> tuple[float, str]:
    return -(each.events or each.confirmed), each.species


def _has_estimate(totals: Totals) -> bool:
    return totals.sample > 0 or not totals.unchecked


def _species_in(events: Iterable[EventSummary]) -> list[str]:
    """Those that are labelled or named, or that the unchecked events probably hold."""
    expected = defaultdict[str, float](float)
    for each in events:
        said = each.confirmed if each.checked else each.named
        for name, chance in ({} if each.checked else each.chances).items():
            expected[name] += chance
        expected |= dict.fromkeys(said, 1)
    return sorted(name for name in expected.keys() - _NOT_SPECIES if expected[name] >= 1)
