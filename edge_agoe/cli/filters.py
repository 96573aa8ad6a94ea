"""The options that choose images for an export or a report."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from edge_agoe.errors import Refusal
from edge_agoe.formats.species import near_name, require_species

if TYPE_CHECKING:
    from edge_agoe.store import Store
    from edge_agoe.store.selection import Selection

INDEPENDENCE_MINUTES = 30

Species = Annotated[
    list[str] | None, typer.Option("--species", metavar="NAME", help="Only this. Repeat it.")
]
Cameras = Annotated[
    list[str] | None,
    typer.Option("--camera", metavar="N", help="Only this camera, by number or site. Repeat it."),
]
Since = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day.")
]
Until = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The last day.")
]
MinConfidence = Annotated[
    float | None,
    typer.Option(min=0, max=1, metavar="F", help="Leave out what a machine is less sure of."),
]
RangerOnly = Annotated[bool, typer.Option("--ranger-only", help="Only what a ranger labelled.")]
Independence = Annotated[
    float,
    typer.Option(
        min=0, metavar="MINUTES", help="The gap that makes a species' events independent."
    ),
]


def selection(
    store: "Store",
    species: Sequence[str] | None,
    cameras: Sequence[str] | None,
    days: tuple[datetime | None, datetime | None],
    min_confidence: float | None,
    ranger_only: bool,
) -> "Selection":
    from edge_agoe.store.selection import Selection
    from edge_agoe.survey.metadata import find_cameras

    names = tuple(name for given in species or () for name in require_species(given))
    known = store.records.species() if names else set()
    for name in (name for name in names if name not in known):
        hint = f"Did you mean {near}?" if (near := near_name(name, known)) else "See `status`."
        raise Refusal(f"No image is labelled or predicted as {name}. {hint}")
    since, until = (day.date() if day else None for day in days)
    if since and until and since > until:
        raise Refusal("--since is after --until. Swap them.")
    numbers = tuple(each.id for each in find_cameras(store, cameras)) if cameras else ()
    return Selection(names, numbers, since, until, min_confidence, by_ranger=ranger_only or None)
