"""The tables of effort, by deployment and by site. The sheet's other columns are covariates."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal

from edge_agoe.formats.cells import Cell, Sheet
from edge_agoe.records.effort import Effort, by_site, nights, running_at

log = logging.getLogger(__name__)

COLUMNS = (
    *("deployment", "site", "trap_nights", "camera", "latitude", "longitude", "start", "end"),
    *("downtime_nights", "dates_from", "images", "unobserved_nights"),
)


def table(efforts: Sequence[Effort]) -> Sheet:
    names = covariates(efforts)
    return [*COLUMNS, *headings(names, COLUMNS)], _rows(efforts, names)


def site_table(efforts: Sequence[Effort]) -> Sheet:
    """Its rows are those of a detection history."""
    names, columns, rows = covariates(efforts), ("site", "latitude", "longitude", "trap_nights"), []
    for site, group in by_site(efforts).items():
        placed = max(group, key=lambda each: each.deployment.latitude is not None).deployment
        ran = rounded(nights(running_at(group)))
        rows.append([site, placed.latitude, placed.longitude, ran, *at_site(group, names)])
    return [*columns, *headings(names, columns)], rows


def covariates(efforts: Iterable[Effort]) -> list[str]:
    return list(dict.fromkeys(name for each in efforts for name in each.deployment.details))


def headings(names: Iterable[str], taken: Collection[str]) -> list[str]:
    return [f"sheet_{name}" if name in taken else name for name in names]


def at_site(group: Sequence[Effort], names: Iterable[str]) -> Iterator[Cell]:
    """Where a site's deployments disagree, it has no one value."""
    for name in names:
        values = {each.deployment.details.get(name) for each in group} - {None}
        if len(values) > 1:
            site = group[0].deployment.site_name
            log.warning("The deployments at %s differ in %s, which is left as NA.", site, name)
        yield _covariate(values.pop() if len(values) == 1 else None)


def _covariate(text: str | None) -> Cell:
    """As text, a negative number would be taken for a formula, and be quoted."""
    return Decimal(text) if text and re.fullmatch(r"[-+]\d+(\.\d+)?", text) else text or "NA"


def _rows(efforts: Iterable[Effort], names: Sequence[str]) -> Iterator[tuple[Cell, ...]]:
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
            *(
                each.contents.images,
                rounded(unobserved),
                *(_covariate(deployment.details.get(n)) for n in names),
            ),
        )


def rounded(number: float | None) -> Cell:
    if number is None:
        return None
    return round(number) if round(number, 3) == round(number) else round(number, 3)
