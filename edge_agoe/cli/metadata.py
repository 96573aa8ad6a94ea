"""camera, species and project: what the images cannot say."""

import sys
from datetime import timedelta
from pathlib import Path

import typer

from edge_agoe.cli.label import print_summary
from edge_agoe.cli.options import DAY, ENCODING, Opened
from edge_agoe.cli.parameters import argument, command, flag, option
from edge_agoe.errors import Refusal
from edge_agoe.records.species import as_typed, require_species

camera_app = typer.Typer(help="Correct a camera's clock.", no_args_is_help=True)
species_app = typer.Typer(help="Tidy the names of species.", no_args_is_help=True)


@command(camera_app)
def shift(
    station: Opened,
    cameras: list[str] = argument("CAMERA...", "Numbers, sites or names."),
    by: str | None = option("AMOUNT", "Such as 1h or -2d12h. 0 undoes a shift."),
    shown: str | None = option("TIME", "In place of --by: a time on its clock."),
    actual: str | None = option("TIME", "The right time at that moment."),
    since: str | None = DAY,
    until: str | None = DAY,
    ongoing: bool = flag("--ongoing", "The clock is still wrong: shift later images too."),
) -> None:
    """Correct the times of a camera whose clock was wrong. The files' own times are kept."""
    from edge_agoe.survey.clock_shift import parse_shift, shift_clocks

    seconds = parse_shift(by, shown, actual)
    count = shift_clocks(station.store, cameras, seconds, since, until, ongoing=ongoing)
    amount = f"{'-' if seconds < 0 else '+'}{timedelta(seconds=abs(seconds))}"
    later = ", as later ones will be" if ongoing else ""
    print(f"{count} image(s) are {amount} from the camera's own time{later}.")


@command(species_app, "list")
def list_species(station: Opened) -> None:
    """Show each species' labelled images, and its scientific name."""
    counts = station.store.labels.species_counts() | station.store.labels.coarse_counts()
    taxa = station.store.metadata.species_list()
    for name in sorted({*counts, *taxa}):
        print(f"{counts.get(name, 0):>7}  {name}" + (f"  ({taxa[name]})" if taxa.get(name) else ""))


@command(species_app, "import")
def import_species(
    station: Opened, sheet: Path = argument("SHEET"), encoding: str | None = ENCODING
) -> None:
    """Read a list of the site's species, which the station then names with no labels."""
    from edge_agoe.formats.species_list import read_species_list
    from edge_agoe.setup.default_models import fetch_lacking

    taxa, families = read_species_list(sheet, encoding)
    station.store.metadata.list_species(taxa, families)
    print(f"Listed {len(taxa)} species, {sum(map(bool, taxa.values()))} with a scientific name.")
    fetch_lacking(station)


@command(species_app, "set")
def set_species(
    station: Opened, species: str, scientific_name: str = option("NAME", "As 'Lynx rufus'.", ...)
) -> None:
    """Record a species' scientific name."""
    from edge_agoe.survey.metadata import name_species

    if near := name_species(station.store, name := _one(species), scientific_name):
        print(f"No image is labelled {name}. Did you mean {near}?", file=sys.stderr)
    print(f"{name} is {scientific_name}.")


@command(species_app)
def rename(station: Opened, old: str, new: str) -> None:
    """Rename a species, or merge it into another. `label --undo` takes it back."""
    from edge_agoe.labelling.changes import rename_species

    is_stored = station.store.renames.is_in_use(as_typed(old))  # perhaps a word such as "none"
    print_summary(
        rename_species(station.store, as_typed(old) if is_stored else _one(old), _one(new))
    )


def project(
    station: Opened,
    title: str | None = option("TEXT", "The project's name."),
    contact: str | None = option("NAME", "The person or body to ask about the data."),
    sampling_design: str | None = option("DESIGN", "Such as targeted or systematicRandom."),
    capture_method: str | None = option("METHOD", "activityDetection or timeLapse."),
) -> None:
    """Show or record what a Camtrap DP says of the project."""
    from edge_agoe.survey.metadata import describe_project

    methods = {"sampling_design": sampling_design, "capture_method": capture_method}
    now = describe_project(station.store, title=title, contact=contact, **methods)
    for name, value in vars(now).items():
        print(f"{name:<17}{value or 'not set'}")


def _one(text: str) -> str:
    name, *others = require_species(text)
    if others:
        raise Refusal(f"{text!r} is several species. Give one.")
    return name
