"""camera, species and project: what the images cannot say."""

import sys
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from edge_agoe.cli.label import print_summary
from edge_agoe.cli.options import DEFAULT_STATE, Day, Encoding, State, opened
from edge_agoe.errors import Refusal
from edge_agoe.records.species import require_species

camera_app = typer.Typer(help="Correct a camera's clock.", no_args_is_help=True)
species_app = typer.Typer(help="Tidy the names of species.", no_args_is_help=True)

Cameras = Annotated[list[str], typer.Argument(metavar="CAMERA...", help="Numbers, sites or names.")]


@camera_app.command("shift")
def shift_camera(
    cameras: Cameras,
    state: State = DEFAULT_STATE,
    by: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="Such as 1h or -2d12h. 0 undoes a shift.")
    ] = None,
    shown: Annotated[
        str | None, typer.Option(metavar="TIME", help="In place of --by: a time on its clock.")
    ] = None,
    actual: Annotated[
        str | None, typer.Option(metavar="TIME", help="The right time at that moment.")
    ] = None,
    since: Day = None,
    until: Day = None,
    ongoing: Annotated[
        bool, typer.Option("--ongoing", help="The clock is still wrong: shift later images too.")
    ] = False,
) -> None:
    """Correct the times of a camera whose clock was wrong. The files' own times are kept."""
    from edge_agoe.survey.clock_shift import parse_shift, shift_clocks

    seconds = parse_shift(by, shown, actual)
    with opened(state) as station:
        store, gap = station.store, station.settings.event_gap_seconds
        count = shift_clocks(store, gap, cameras, seconds, since, until, ongoing=ongoing)
    later = ", as later ones will be" if ongoing else ""
    print(f"{count} image(s) are {_amount(seconds)} from the camera's own time{later}.")


@species_app.command("list")
def list_species(state: State = DEFAULT_STATE) -> None:
    """Show each species' labelled images, and its scientific name."""
    with opened(state) as station:
        counts = station.store.labels.species_counts() | station.store.labels.coarse_counts()
        taxa = station.store.metadata.species_list()
    for name in sorted({*counts, *taxa}):
        print(f"{counts.get(name, 0):>7}  {name}" + (f"  ({taxa[name]})" if taxa.get(name) else ""))


@species_app.command("import")
def import_species(
    sheet: Annotated[Path, typer.Argument(metavar="SHEET")],
    state: State = DEFAULT_STATE,
    encoding: Encoding = None,
) -> None:
    """Read a list of species with their scientific names."""
    from edge_agoe.formats.species_list import read_species_list
    from edge_agoe.survey.metadata import list_species

    taxa = read_species_list(sheet, encoding)
    with opened(state) as station:
        list_species(station.store, taxa)
    print(f"Listed {len(taxa)} species, {sum(map(bool, taxa.values()))} with a scientific name.")


@species_app.command("set")
def set_species(
    species: str,
    scientific_name: Annotated[str, typer.Option(metavar="NAME", help="Such as 'Lynx rufus'.")],
    state: State = DEFAULT_STATE,
) -> None:
    """Record a species' scientific name."""
    from edge_agoe.survey.metadata import name_species

    name = _one(species)
    with opened(state) as station:
        if near := name_species(station.store, name, scientific_name):
            print(f"No image is labelled {name}. Did you mean {near}?", file=sys.stderr)
    print(f"{name} is {scientific_name}.")


@species_app.command()
def rename(old: str, new: str, state: State = DEFAULT_STATE) -> None:
    """Rename a species, or merge it into another. `label --undo` takes it back."""
    from edge_agoe.labelling.changes import rename_species

    names = _one(old), _one(new)
    with opened(state) as station:
        print_summary(rename_species(station.store, *names))


def project(
    state: State = DEFAULT_STATE,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The project's name.")] = None,
    contact: Annotated[
        str | None, typer.Option(metavar="NAME", help="The person or body to ask about the data.")
    ] = None,
    sampling_design: Annotated[
        str | None,
        typer.Option(metavar="DESIGN", help="Such as targeted, opportunistic or systematicRandom."),
    ] = None,
    capture_method: Annotated[
        str | None, typer.Option(metavar="METHOD", help="activityDetection or timeLapse.")
    ] = None,
) -> None:
    """Show or record what a Camtrap DP says of the project."""
    from edge_agoe.survey.metadata import describe_project

    methods = {"sampling_design": sampling_design, "capture_method": capture_method}
    with opened(state) as station:
        now = describe_project(station.store, title=title, contact=contact, **methods)
    for name, value in asdict(now).items():
        print(f"{name:<17}{value or 'not set'}")


def _one(text: str) -> str:
    name, *others = require_species(text)
    if others:
        raise Refusal(f"{text!r} is several species. Give one.")
    return name


def _amount(seconds: int) -> str:
    return f"{'-' if seconds < 0 else '+'}{timedelta(seconds=abs(seconds))}"
