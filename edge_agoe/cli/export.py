"""export and report."""

from dataclasses import replace
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from edge_agoe.cli.options import OCCASION_DAYS, OCCASIONS_FROM, SPECIES, Origin, Reading
from edge_agoe.cli.parameters import flag, option
from edge_agoe.disk import replacing

if TYPE_CHECKING:
    from edge_agoe.store.selection import Selection
    from edge_agoe.tables.lookup import Asked
    from edge_agoe.tables.sheets import ExportOptions

INDEPENDENCE = option("MINUTES", "The gap that makes a species' events independent.", 30, min=0)
WITH_PEOPLE = flag("--with-people", "Keep people in a report, folders or a Camtrap DP.")
EXACT_POSITIONS = flag("--exact-positions", "Give them in a report or a Camtrap DP.")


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
    detection_states = "detection-states"
    detection_effort = "detection-effort"
    sites = "sites"
    rates = "rates"
    activity = "activity"
    folders = "folders"


def _asked(
    species: list[str] | None = SPECIES,
    camera: list[str] | None = option("N", "Only this camera, by number or site. Repeat it."),
    deployment: list[str] | None = option("NAME", "Only this deployment. Repeat it."),
    since: datetime | None = option("DATE", "The first day.", formats=["%Y-%m-%d"]),
    until: datetime | None = option("DATE", "The last day.", formats=["%Y-%m-%d"]),
    min_confidence: float | None = option("F", "Leave out what is less sure.", min=0, max=1),
    ranger_only: bool = flag("--ranger-only", "Only what a ranger labelled."),
    best_guess: bool = flag("--best-guess", "Name every best guess, however unsure."),
) -> "Asked":
    from edge_agoe.tables.lookup import Asked

    names = species or (), camera or (), deployment or ()
    days = since and since.date(), until and until.date()
    return Asked(*names, *days, min_confidence, ranger_only, best_guess)


def _options(
    independence: float = INDEPENDENCE,
    occasion_days: int = OCCASION_DAYS,
    occasions_from: Origin = OCCASIONS_FROM,
    with_people: bool = WITH_PEOPLE,
    exact_positions: bool = EXACT_POSITIONS,
) -> "ExportOptions":
    from edge_agoe.tables.sheets import ExportOptions

    shared = {"with_people": with_people, "exact_positions": exact_positions}
    return ExportOptions(independence, occasion_days, occasions_from is Origin.site, **shared)


Filters = Annotated["Asked", _asked]
Options = Annotated["ExportOptions", _options]


def _chosen(station: Reading, asked: Filters) -> "Selection":
    from edge_agoe.survey.filters import choose

    return choose(station.store, asked)


Chosen = Annotated["Selection", _chosen]


def export(
    station: Reading,
    chosen: Chosen,
    options: Options,
    format_: Format = option(None, "The file's format.", Format.csv, "--format"),
    output: Path | None = option("PATH", "Write there, not to standard output."),
    new_project: bool = flag("--new-project", "Timelapse has no work in it: fill in its columns."),
    labels_only: bool = flag("--labels-only", "Finish no work, and leave predictions blank."),
) -> None:
    """Write the images with their predictions and labels, as CSV or for another tool."""
    from edge_agoe.survey import export as exporting

    options = replace(options, new_project=new_project, labels_only=labels_only)
    exporting.export(station, format_.value, chosen, output, options)


def report(
    station: Reading,
    chosen: Chosen,
    output: Path = option("PATH", "Where to write it; - for standard output.", "report.html"),
    independence: float = INDEPENDENCE,
    with_people: bool = WITH_PEOPLE,
    exact_positions: bool = EXACT_POSITIONS,
) -> None:
    """Write one HTML file of what was there, when, and how sure that is."""
    from edge_agoe.survey.report import render_report

    shared = {"with_people": with_people, "exact_positions": exact_positions}
    page = render_report(station, chosen, independence, **shared)
    if output == Path("-"):
        print(page)
    else:
        with replacing(output) as file:
            file.write(page)
        print(output)
