"""export and report."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from edge_agoe.cli import filters
from edge_agoe.cli.options import DEFAULT_STATE, State, opened
from edge_agoe.disk import replacing

REPORT = Path("report.html")


class Format(str, Enum):
    csv = "csv"
    camtrap_dp = "camtrap-dp"
    megadetector = "megadetector"
    timelapse = "timelapse"
    coco = "coco"
    camtrapr = "camtrapr"


def export(
    state: State = DEFAULT_STATE,
    format_: Annotated[Format, typer.Option("--format", help="The file's format.")] = Format.csv,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write there, not to standard output.")
    ] = None,
    species: filters.Species = None,
    cameras: filters.Cameras = None,
    since: filters.Since = None,
    until: filters.Until = None,
    min_confidence: filters.MinConfidence = None,
    ranger_only: filters.RangerOnly = False,
    independence: filters.Independence = filters.INDEPENDENCE_MINUTES,
) -> None:
    """Write the images with their predictions and labels, as CSV or for another tool."""
    from edge_agoe.survey import export as exporting

    with opened(state, brief=True) as station:
        chosen = filters.selection(
            station.store, species, cameras, (since, until), min_confidence, ranger_only
        )
        exporting.export(station, format_.value, chosen, output, independence)


def report(
    state: State = DEFAULT_STATE,
    output: Annotated[
        Path, typer.Option(metavar="PATH", help="Where to write it; - for standard output.")
    ] = REPORT,
    species: filters.Species = None,
    cameras: filters.Cameras = None,
    since: filters.Since = None,
    until: filters.Until = None,
    min_confidence: filters.MinConfidence = None,
    ranger_only: filters.RangerOnly = False,
    independence: filters.Independence = filters.INDEPENDENCE_MINUTES,
) -> None:
    """Write one HTML file of what was there, when, and how sure that is."""
    from edge_agoe.report.render import render_report

    with opened(state, brief=True) as station:
        chosen = filters.selection(
            station.store, species, cameras, (since, until), min_confidence, ranger_only
        )
        page = render_report(station, chosen, independence)
    if output == Path("-"):
        print(page)
    else:
        with replacing(output) as file:
            file.write(page)
        print(output)
