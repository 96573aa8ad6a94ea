"""Detection histories for occupancy models: a row for each site, a column for each occasion."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time

from edge_agoe.errors import Refusal
from edge_agoe.formats.cells import Cell, Sheet
from edge_agoe.formats.effort import rounded
from edge_agoe.records.deployment import DAY, SECOND, Deployment, from_moment
from edge_agoe.records.effort import (
    Doubt,
    Effort,
    Span,
    by_site,
    joined,
    running_at,
    whole_days,
    without,
)
from edge_agoe.records.visits import Visit

MAX_OCCASIONS = 4000
NOT_SURVEYED = "NA"

Cells = defaultdict[tuple[str, str | None], set[int]]  # the occasions, by site and species


class Occasions:
    """Runs of so many days, from the survey's first day or from each site's own."""

    def __init__(self, efforts: Iterable[Effort], days: int, *, from_site: bool) -> None:
        self._efforts = {each.deployment.id: each for each in efforts}
        self._sites, self._length = by_site(self._efforts.values()), days * DAY
        periods = {
            site: spans
            for site, group in self._sites.items()
            if (spans := joined(each.period for each in group if each.period))
        }
        if not periods:
            raise Refusal(
                "No deployment has a start and an end around those days. Give them with "
                "`edge-agoe deployments edit NAME --start DATE --end DATE`."
            )
        self.first_day: date = min(spans[0][0] for spans in periods.values()).date()
        self._origins = {
            site: datetime.combine(spans[0][0] if from_site else self.first_day, time())
            for site, spans in periods.items()
        }
        self.count = max(self._numbers(site, spans[-1]).stop for site, spans in periods.items())
        if self.count > MAX_OCCASIONS:
            raise Refusal(
                f"That is {self.count:,} occasions from {self.first_day}, and the limit is "
                f"{MAX_OCCASIONS:,}. Check the dates, or give --since or a longer --occasion-days."
            )

    @property
    def columns(self) -> list[str]:
        return ["site", *(f"o{number + 1}" for number in range(self.count))]

    def nights(self, site: str) -> list[float]:
        ran = [0.0] * self.count
        for start, end in running_at(self._sites[site]):
            for number in self._numbers(site, (start, end)):
                opens = self._origins[site] + number * self._length
                ran[number] += (min(end, opens + self._length) - max(start, opens)) / DAY
        return ran

    def effort_rows(self) -> Iterator[list[Cell]]:
        for site in self._sites:
            yield [site, *(rounded(ran) if ran else NOT_SURVEYED for ran in self.nights(site))]

    def in_doubt(self, doubts: Iterable[Doubt], station: Mapping[int, Deployment]) -> Cells:
        """An unassigned card may be from any of its station's cameras that had no card then."""
        cells: Cells = defaultdict(set)
        for doubt in doubts:
            own = station.get(doubt.deployment)
            for id_ in station if own and own.is_unassigned else [doubt.deployment]:
                if not ((effort := self._efforts.get(id_)) and effort.period):
                    continue
                site, (start, end) = effort.deployment.site_name, effort.period
                days = whole_days(
                    max(doubt.first, start.date()), min(doubt.last, (end - SECOND).date())
                )
                elsewhere = effort.on_cards if id_ != doubt.deployment else ()
                for span in without(days, joined([*effort.downtime, *elsewhere])):
                    cells[site, doubt.species].update(self._numbers(site, span))
        return cells

    def cells(self, deployment: int, moments: Iterable[float]) -> set[tuple[str, int]]:
        """The site and the occasion of each moment at which that camera was running."""
        effort = self._efforts.get(deployment)
        if not (effort and (site := effort.deployment.site_name) in self._origins):
            return set()
        times = filter(effort.holds, map(from_moment, set(moments)))
        return {(site, (taken - self._origins[site]) // self._length) for taken in times}

    def seen(self, visits: Iterable[Visit]) -> Cells:
        found: Cells = defaultdict(set)
        for visit in visits:
            for record in (each for each in visit.records if each.dated):
                for site, number in self.cells(record.deployment, [record.moment]):
                    found[site, visit.what.species].add(number)
        return found

    def history_rows(
        self, species: str, levels: Sequence[Cells], doubted: Cells
    ) -> Iterator[list[Cell]]:
        """A cell's value is the number of the `levels` that have it."""
        for site in self._sites:
            unknown = doubted[site, species] | doubted[site, None]
            values = (sum(n in each[site, species] for each in levels) for n in range(self.count))
            cells = (
                value if ran and (value or n not in unknown) else NOT_SURVEYED
                for n, (ran, value) in enumerate(zip(self.nights(site), values, strict=True))
            )
            yield [site, *cells]

    def _numbers(self, site: str, span: Span) -> range:
        first, last = (moment - self._origins[site] for moment in (span[0], span[1] - SECOND))
        return range(first // self._length, last // self._length + 1)


def table(
    occasions: Occasions,
    species: Sequence[str],
    levels: Sequence[Cells],
    doubted: Cells,
    *,
    one: bool,
) -> Sheet:
    """Unless `one` species was asked for, the first column names them."""
    if one:
        return occasions.columns, occasions.history_rows(species[0], levels, doubted)
    rows = ([s, *row] for s in species for row in occasions.history_rows(s, levels, doubted))
    return ["species", *occasions.columns], rows
