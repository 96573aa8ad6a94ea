"""Detection histories for occupancy models: a row for each site, a column for each occasion."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import date, datetime, time

from edge_agoe.errors import Refusal
from edge_agoe.formats.cells import Cell, Sheet
from edge_agoe.formats.effort import rounded
from edge_agoe.records.deployment import DAY, SECOND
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
from edge_agoe.records.visits import Visit, is_a_species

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

    def in_doubt(self, doubts: Iterable[Doubt], unassigned: Container[int]) -> Cells:
        """A card that is unassigned may be from any camera that had no other card at the time."""
        cells: Cells = defaultdict(set)
        for doubt in doubts:
            for id_ in self._efforts if doubt.deployment in unassigned else [doubt.deployment]:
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

    def seen(self, visits: Iterable[Visit]) -> Cells:
        cells: Cells = defaultdict(set)
        for visit in (each for each in visits if each.site in self._origins):
            for record in visit.records:
                effort = self._efforts.get(record.deployment)
                if effort and record.dated and effort.holds(record.taken):
                    number = (record.taken - self._origins[visit.site]) // self._length
                    cells[visit.site, visit.what.species].add(number)
        return cells

    def history_rows(self, species: str, seen: Cells, doubted: Cells) -> Iterator[list[Cell]]:
        for site in self._sites:
            ones, unknown = seen[site, species], doubted[site, species] | doubted[site, None]
            cells = (
                int(n in ones) if ran and (n in ones or n not in unknown) else NOT_SURVEYED
                for n, ran in enumerate(self.nights(site))
            )
            yield [site, *cells]

    def _numbers(self, site: str, span: Span) -> range:
        first, last = (moment - self._origins[site] for moment in (span[0], span[1] - SECOND))
        return range(first // self._length, last // self._length + 1)


def table(
    occasions: Occasions, visits: Sequence[Visit], doubted: Cells, species: Sequence[str]
) -> Sheet:
    """With any number of species but one, the first column names them."""
    seen = occasions.seen(visits)
    if len(species) == 1:
        return occasions.columns, occasions.history_rows(species[0], seen, doubted)
    names = species or sorted({each.what.species for each in visits if is_a_species(each.what)})
    rows = ([name, *row] for name in names for row in occasions.history_rows(name, seen, doubted))
    return ["species", *occasions.columns], rows
