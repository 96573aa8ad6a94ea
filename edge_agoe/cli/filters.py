"""The options that choose images for an export or a report."""

from datetime import datetime
from typing import Annotated

import typer

INDEPENDENCE_MINUTES = 30

Species = Annotated[
    list[str] | None, typer.Option("--species", metavar="NAME", help="Only this. Repeat it.")
]
Cameras = Annotated[
    list[str] | None,
    typer.Option("--camera", metavar="N", help="Only this camera, by number or site. Repeat it."),
]
Deployments = Annotated[
    list[str] | None,
    typer.Option("--deployment", metavar="NAME", help="Only this deployment. Repeat it."),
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
