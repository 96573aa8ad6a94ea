"""camtrapR's two tables: the independent visits, and the stations with their dates."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from edge_agoe.formats.cells import Cell, Sheet
from edge_agoe.formats.effort import at_site, covariates, headings
from edge_agoe.records.deployment import SECOND
from edge_agoe.records.effort import Effort, are_days, by_site, joined, nights, running_at, without
from edge_agoe.records.tags import names_in_use
from edge_agoe.records.visits import Visit

_RECORDS = (
    *("Station", "Species", "DateTimeOriginal", "Date", "Time"),
    *(f"delta.time.{unit}" for unit in ("secs", "mins", "hours", "days")),
    *("Directory", "FileName", "n_images", "Count", "LabelSource", "Confidence", "BestGuess"),
)
_PROJECTED = "utm_y", "utm_x"


def record_table(visits: Sequence[Visit]) -> Sheet:
    names = names_in_use(visit.what.tags for visit in visits)
    return [*_RECORDS, *(f"metadata_{name}" for name in names)], _records(visits, names)


def station_table(efforts: Sequence[Effort]) -> tuple[Sheet, str]:
    """A row for each site that has any length, with the arguments that camtrapR needs for it.

    The time between two deployments at a site is a problem, as downtime is.
    """
    brief = of_no_length(efforts)
    sites = by_site(e for e in efforts if e.period and e.deployment.site_name not in brief)
    periods = {
        s: joined(each.period for each in group if each.period) for s, group in sites.items()
    }
    in_days = are_days(each for group in sites.values() for each in group)
    in_days = in_days and all(len(spans) == 1 for spans in periods.values())
    projected = [key for key in _PROJECTED if any(key in e.deployment.details for e in efforts)]
    rows: list[list[Cell]] = []
    for site, group in sites.items():
        whole = periods[site][0][0], periods[site][-1][1]
        problems = without(whole, running_at(group))
        times = [*whole, *(time for start, end in problems for time in (start, end - SECOND))]
        placed = max(group, key=lambda each: each.deployment.latitude is not None).deployment
        rows.append([site, placed.latitude, placed.longitude, *map(placed.details.get, projected)])
        rows[-1] += [str(time.date() if in_days else time) for time in times]
    columns = ["Station", "latitude", "longitude", *projected, "Setup_date", "Retrieval_date"]
    most = max(0, max(map(len, rows), default=0) - len(columns)) // 2
    for number in range(1, 1 + max(1, most)):  # camtrapR finds only those with one digit
        columns += [
            f"Problem{min(number, 9)}_{end}" + f"_{number}" * (number > 9) for end in ("from", "to")
        ]
    advice = f'dateFormat = "ymd{"" if in_days else " HMS"}", hasProblems = {str(most > 0).upper()}'
    names = [name for name in covariates(efforts) if name not in projected]
    padded = [
        [*row, *[None] * (len(columns) - len(row)), *at_site(group, names)]
        for row, group in zip(rows, sites.values(), strict=True)
    ]
    return ([*columns, *headings(names, columns)], padded), advice


def of_no_length(efforts: Sequence[Effort]) -> set[str]:
    """The sites whose cameras were set up and fetched on one day, on which camtrapR stops."""
    spans = {
        site: [e.period for e in group if e.period] for site, group in by_site(efforts).items()
    }
    return {site for site, own in spans.items() if own and not nights(own)}


def _records(visits: Sequence[Visit], tags: Sequence[str]) -> Iterator[tuple[Cell, ...]]:
    """The deltas are since that species' last record there, and 0 for its first."""
    last: dict[tuple[str, str], float] = {}
    for visit in sorted(visits, key=lambda v: (v.site, v.what.species, v.records[0].moment)):
        first, what = visit.records[0], visit.what
        seconds = round(first.moment - last.get((visit.site, what.species), first.moment))
        last[visit.site, what.species] = first.moment
        when, path = first.taken.isoformat(" "), PurePosixPath(first.folder, first.file)
        yield (
            *(visit.site, what.species, when, *when.split()),
            *(seconds, round(seconds / 60), f"{seconds / 3600:.1f}", f"{seconds / 86400:.1f}"),
            *(
                str(path.parent) if first.file else None,
                path.name,
                len(visit.records),
                what.number,
                what.source,
            ),
            *(what.confidence, what.best_guess, *map(what.tags.get, tags)),
        )
