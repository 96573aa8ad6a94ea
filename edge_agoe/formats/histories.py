"""Detection histories for occupancy models: a row for each site, a column for each occasion."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time

from edge_agoe.errors import Refusal
from edge_agoe.formats.cells import Cell, Sheet
from edge_agoe.formats.effort import rounded
from edge_agoe.records.deployment import DAY, SECOND, first_second
from edge_agoe.records.effort import Effort, by_site, running_at
from edge_agoe.records.visits import Visit

MAX_OCCASIONS = 4000
NOT_SURVEYED = "NA"


class Occasions:
    """Runs of so many days, from the survey's first day or from each site's own."""

    def __init__(self, efforts: Iterable[Effort], days: int, *, from_site: bool) -> None:
        self._efforts = {each.deployment.id: each for each in efforts}
        self._sites, self._length = by_site(self._efforts.values()), days * DAY
        firsts = {
            site: min(first_second(str(each.start)).date() for each in dated)
            for site, group in self._sites.items()
            if (dated := [each for each in group if each.running])
        }
        if not firsts:
            raise Refusal("No deployment ran on those days. See `edge-agoe deployments list`.")
        self.first_day: date = min(firsts.values())
        self._origins = {
            site: datetime.combine(day if from_site else self.first_day, time())
            for site, day in firsts.items()
        }
        self._spans = {site: running_at(self._sites[site]) for site in firsts}
        self.count = 1 + max(self._of(s, spans[-1][1] - SECOND) for s, spans in self._spans.items())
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
        for start, end in self._spans.get(site, ()):
            for number in range(self._of(site, start), self._of(site, end - SECOND) + 1):
                opens = self._origins[site] + number * self._length
                ran[number] += (min(end, opens + self._length) - max(start, opens)) / DAY
        return ran

    def effort_rows(self) -> Iterator[list[Cell]]:
        for site in self._sites:
            yield [site, *(rounded(ran) if ran else NOT_SURVEYED for ran in self.nights(site))]

    def history_rows(self, visits: Iterable[Visit]) -> Iterator[list[Cell]]:
        """For the visits of one species."""
        seen: Mapping[str, set[int]] = defaultdict(set)
        for visit in (each for each in visits if each.site in self._origins):
            for record in visit.records:
                effort = self._efforts.get(record.deployment)
                if effort and record.dated and effort.holds(record.taken):
                    seen[visit.site].add(self._of(visit.site, record.taken))
        for site in self._sites:
            cells = enumerate(self.nights(site))
            yield [site, *(int(n in seen[site]) if ran else NOT_SURVEYED for n, ran in cells)]

    def _of(self, site: str, moment: datetime) -> int:
        return (moment - self._origins[site]) // self._length


def table(occasions: Occasions, visits: Sequence[Visit], species: Sequence[str]) -> Sheet:
    """With any number of species but one, the first column names them."""
    by_species = defaultdict(list)
    for visit in visits:
        by_species[visit.what.species].append(visit)
    if len(species) == 1:
        return occasions.columns, occasions.history_rows(by_species[species[0]])
    names = species or sorted(name for name, each in by_species.items() if each[0].is_a_species)
    rows = ([name, *row] for name in names for row in occasions.history_rows(by_species[name]))
    return ["species", *occasions.columns], rows
