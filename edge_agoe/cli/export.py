"""export and report."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from edge_agoe.cli import filters
from edge_agoe.cli.options import DEFAULT_STATE, State, opened
from edge_agoe.disk import replacing

REPORT = Path("report.html")

WithPeople = Annotated[
    bool, typer.Option("--with-people", help="Keep people in a report, folders or a Camtrap DP.")
]
ExactPositions = Annotated[
    bool, typer.Option("--exact-positions", help="Give them in a report or a Camtrap DP.")
]


class Format(str, Enum):
    csv = "csv"
    camtrap_dp = "camtrap-dp"
    megadetector = "megadetector"
    timelapse = "timelapse"
    coco = "coco"
    camtrapr = "camtrapr"
    camtrapr_stations = "camtrapr-stations"
    effort = "effort"
    detection_history = "detection-history"
    detection_effort = "detection-effort"
    folders = "folders"


class Origin(str, Enum):
    survey = "survey"
    site = "site"


def export(
    state: State = DEFAULT_STATE,
    format_: Annotated[Format, typer.Option("--format", help="The file's format.")] = Format.csv,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write there, not to standard output.")
    ] = None,
    species: filters.Species = None,
    cameras: filters.Cameras = None,
    deployments: filters.Deployments = None,
    since: filters.Since = None,
    until: filters.Until = None,
    min_confidence: filters.MinConfidence = None,
    ranger_only: filters.RangerOnly = False,
    independence: filters.Independence = filters.INDEPENDENCE_MINUTES,
    occasion_days: Annotated[
        int, typer.Option(min=1, max=3660, metavar="N", help="For a detection history.")
    ] = 7,
    occasions_from: Annotated[
        Origin, typer.Option(help="Whose first day the occasions start on.")
    ] = Origin.survey,
    new_project: Annotated[
        bool,
        typer.Option("--new-project", help="Timelapse has no work in it: fill in its columns."),
    ] = False,
    with_people: WithPeople = False,
    exact_positions: ExactPositions = False,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Finish no work, and leave predictions blank.")
    ] = False,
) -> None:
    """Write the images with their predictions and labels, as CSV or for another tool."""
    from edge_agoe.survey import export as exporting
    from edge_agoe.survey.filters import choose

    wanted = species, cameras, deployments, (since, until), min_confidence, ranger_only
    with opened(state, brief=True) as station:
        chosen = choose(station.store, *wanted)
        from_site = occasions_from is Origin.site
        flags = from_site, new_project, with_people, exact_positions, labels_only
        options = exporting.ExportOptions(independence, occasion_days, *flags)
        exporting.export(station, format_.value, chosen, output, options)


def report(
    state: State = DEFAULT_STATE,
    output: Annotated[
        Path, typer.Option(metavar="PATH", help="Where to write it; - for standard output.")
    ] = REPORT,
    species: filters.Species = None,
    cameras: filters.Cameras = None,
    deployments: filters.Deployments = None,
    since: filters.Since = None,
    until: filters.Until = None,
    min_confidence: filters.MinConfidence = None,
    ranger_only: filters.RangerOnly = False,
    independence: filters.Independence = filters.INDEPENDENCE_MINUTES,
    with_people: WithPeople = False,
    exact_positions: ExactPositions = False,
) -> None:
    """Write one HTML file of what was there, when, and how sure that is."""
    from edge_agoe.report.render import render_report
    from edge_agoe.survey.filters import choose

    wanted = species, cameras, deployments, (since, until), min_confidence, ranger_only
    with opened(state, brief=True) as station:
        chosen = choose(station.store, *wanted)
        page = render_report(
            station, chosen, independence, with_people=with_people, exact_positions=exact_positions
        )
    if output == Path("-"):
        print(page)
    else:
        with replacing(output) as file:
            file.write(page)
        print(output)
