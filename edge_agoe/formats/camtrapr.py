"""camtrapR's record table: one row for each independent visit."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from edge_agoe.formats.cells import Cell
from edge_agoe.formats.visits import Visit

COLUMNS = (
    *("Station", "Species", "DateTimeOriginal", "Date", "Time"),
    *(f"delta.time.{unit}" for unit in ("secs", "mins", "hours", "days")),
    *("Directory", "FileName", "n_images", "Count", "LabelSource", "Confidence"),
)


def rows(visits: Sequence[Visit], root: str) -> Iterator[tuple[Cell, ...]]:
    """The deltas are since that species' last record there, and 0 for its first."""
    last: dict[tuple[str, str], float] = {}
    for visit in sorted(visits, key=lambda v: (v.site, v.what.species, v.records[0].moment)):
        first, what = visit.records[0], visit.what
        seconds = round(first.moment - last.get((visit.site, what.species), first.moment))
        last[visit.site, what.species] = first.moment
        when, path = first.taken.isoformat(" "), PurePosixPath(root, first.file)
        yield (
            *(visit.site, what.species, when, *when.split()),
            *(seconds, round(seconds / 60), f"{seconds / 3600:.1f}", f"{seconds / 86400:.1f}"),
            *(str(path.parent), path.name, len(visit.records), what.number, what.source),
            what.confidence,
        )
