"""The table of effort: a row for each deployment."""

from collections.abc import Iterable, Iterator

from edge_agoe.formats.cells import Cell
from edge_agoe.records.effort import Effort, nights

COLUMNS = (
    *("deployment", "site", "trap_nights", "camera", "latitude", "longitude", "start", "end"),
    *("downtime_nights", "dates_from", "images", "unobserved_nights"),
)


def rows(efforts: Iterable[Effort]) -> Iterator[tuple[Cell, ...]]:
    for each in efforts:
        deployment, ran = each.deployment, each.trap_nights
        unobserved = down = None
        if ran is not None:
            unobserved = nights(each.unobserved)
            down = nights(filter(None, [each.period])) - ran - unobserved
        camera = deployment.camera_name or deployment.camera
        yield (
            *(deployment.name, deployment.site_name, rounded(ran)),
            *(camera, deployment.latitude, deployment.longitude),
            *((None, None) if each.is_outside else (each.start, each.end)),
            *(rounded(down), None if ran is None else "user"),
            *(each.contents.images, rounded(unobserved)),
        )


def rounded(number: float | None) -> Cell:
    if number is None:
        return None
    return round(number) if round(number, 3) == round(number) else round(number, 3)
