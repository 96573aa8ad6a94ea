"""The table of effort: a row for each deployment."""

from collections.abc import Iterable, Iterator

from edge_agoe.formats.cells import Cell
from edge_agoe.records.effort import Effort, nights

COLUMNS = (
    *("deployment", "site", "trap_nights", "camera", "latitude", "longitude", "start", "end"),
    *("downtime_nights", "dates_from", "images"),
)


def rows(efforts: Iterable[Effort]) -> Iterator[tuple[Cell, ...]]:
    for each in efforts:
        deployment, ran = each.deployment, each.trap_nights
        down = None if ran is None else nights([each.period] if each.period else []) - ran
        yield (
            *(deployment.name, deployment.site_name, rounded(ran)),
            *(
                deployment.camera_name or deployment.camera,
                deployment.latitude,
                deployment.longitude,
            ),
            *((None, None) if each.is_outside else (each.start, each.end)),
            *(rounded(down), "images" if each.is_estimated else "user", each.contents.images),
        )


def rounded(number: float | None) -> Cell:
    if number is None:
        return None
    return round(number) if round(number, 3) == round(number) else round(number, 3)
