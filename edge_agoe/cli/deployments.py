"""deployments."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge_agoe.cli import options
from edge_agoe.cli.label import place_named_images
from edge_agoe.cli.options import DEFAULT_STATE, Day, Degrees, Json, Site, State, Timezone, opened
from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import Deployment

if TYPE_CHECKING:
    from edge_agoe.survey.editing import Edit
    from edge_agoe.survey.listing import DeploymentSummary

app = typer.Typer(help="Say which camera stood where, and when.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME")]
NewName = Annotated[str | None, typer.Option("--name", metavar="NAME", help="Its new name.")]
Camera = Annotated[str | None, typer.Option("--camera", metavar="NAME", help="Your name for it.")]
Serial = Annotated[str | None, typer.Option(metavar="TEXT", help="The serial number in its files.")]
Folder = Annotated[
    str | None, typer.Option(metavar="PATH", help="A folder that only its cards come to.")
]
Downtime = Annotated[
    list[str] | None,
    typer.Option(metavar="DATE/DATE", help="When it was not working, or none. Repeat it."),
]


@app.command("list")
def list_deployments(state: State = DEFAULT_STATE, as_json: Json = False) -> None:
    """Show the deployments, and the cards that wait for one."""
    from edge_agoe.survey import listing

    with opened(state, brief=True) as station:
        deployments = listing.list_deployments(station.store)
    if as_json:
        print(json.dumps(list(map(asdict, deployments)), indent=2))
    else:
        print("\n".join(map(_about, deployments)) or "There is no deployment yet.")


@app.command("import")
def import_deployments(
    sheet: Annotated[Path, typer.Argument(metavar="SHEET")],
    state: State = DEFAULT_STATE,
    encoding: options.Encoding = None,
    timezone: Timezone = None,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="The order in a date such as 01/02/2026."),
    ] = None,
) -> None:
    """Read a spreadsheet, or the table of Camtrap DP, camtrapR or Wildlife Insights."""
    from edge_agoe.formats.deployment_files import read_deployments
    from edge_agoe.formats.label_files import read_labels
    from edge_agoe.survey.deployment_edits import import_rows
    from edge_agoe.survey.metadata import suggest_project

    read = read_deployments(sheet, encoding, day_first)
    for row in read.sheet.rows if timezone else ():
        row.fields.setdefault("timezone", timezone)
    with opened(state) as station:
        store = station.store
        edit = import_rows(store, station.settings.event_gap_seconds, read.sheet.rows, sheet)
        suggest_project(store, read.project)
        if read.package and store.deployments.latest(1):
            try:
                place_named_images(station, read_labels(read.package), read.package)
            except Refusal as refusal:
                read.sheet.notes.append(f"Its media are not read. {refusal}")
        waiting = sum(each.is_unassigned for each in store.deployments.all().values())
    for note in read.sheet.notes:
        print(note, file=sys.stderr)
    print(f"Imported {len(read.sheet.rows)} deployment(s).{_outcome(edit.moved, waiting)}")


@app.command()
def add(
    context: typer.Context,
    name: Name,
    state: State = DEFAULT_STATE,
    site: Site = None,
    camera_name: Camera = None,
    serial: Serial = None,
    folder: Folder = None,
    latitude: Degrees = None,
    longitude: Degrees = None,
    timezone: Timezone = None,
    start: Day = None,
    end: Day = None,
    downtime: Downtime = None,
) -> None:
    """Add a deployment, which needs no images yet."""
    from edge_agoe.survey import deployment_edits

    _apply(state, deployment_edits.add, name, _given(context))


@app.command()
def edit(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    state: State = DEFAULT_STATE,
    name: NewName = None,
    site: Site = None,
    camera_name: Camera = None,
    serial: Serial = None,
    folder: Folder = None,
    latitude: Degrees = None,
    longitude: Degrees = None,
    timezone: Timezone = None,
    start: Day = None,
    end: Day = None,
    downtime: Downtime = None,
    ran_until: Annotated[
        str | None, typer.Option(metavar="DATE", help="It ran up to then, however quiet it was.")
    ] = None,
) -> None:
    """Correct deployments, or make an unassigned card one. An empty text takes a value away."""
    from edge_agoe.survey import deployment_edits

    _apply(state, deployment_edits.describe, names, _given(context))


@app.command()
def split(
    context: typer.Context,
    whole: Name,
    at: Annotated[str, typer.Option(metavar="DATE", help="When the later part starts.")],
    state: State = DEFAULT_STATE,
    name: NewName = None,
    site: Site = None,
    latitude: Degrees = None,
    longitude: Degrees = None,
) -> None:
    """Cut a deployment in two, as when its camera was moved. The flags describe the later part."""
    from edge_agoe.survey import deployment_edits
    from edge_agoe.survey.descriptions import parse_bound

    _apply(state, deployment_edits.split, whole, parse_bound(at, "--at"), _given(context))


@app.command()
def merge(
    name: Name,
    others: Annotated[list[str], typer.Argument(metavar="OTHER...")],
    state: State = DEFAULT_STATE,
) -> None:
    """Make the others a part of the first."""
    from edge_agoe.survey import deployment_edits

    _apply(state, deployment_edits.merge, name, others)


@app.command()
def reassign(
    name: Name,
    to: Annotated[str, typer.Argument(metavar="TO")],
    state: State = DEFAULT_STATE,
    since: Day = None,
    until: Day = None,
    card: Annotated[int | None, typer.Option(metavar="N", help="Only this card's images.")] = None,
) -> None:
    """Move the images of an unassigned card, or of a deployment, to another."""
    from edge_agoe.survey import deployment_edits
    from edge_agoe.survey.descriptions import parse_bound

    span = since and parse_bound(since, "--since"), until and parse_bound(until, "--until")
    _apply(state, deployment_edits.reassign, name, to, span, card)


@app.command()
def accept(
    cards: Annotated[list[str] | None, typer.Argument(metavar="[CARD]...")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Assign these cards, or all of them, to the deployments that their scenes suggest."""
    from edge_agoe.survey import deployment_edits

    _apply(state, deployment_edits.accept, cards or ())


@app.command()
def remove(name: Name, state: State = DEFAULT_STATE) -> None:
    """Remove a deployment. Its images stay, as an unassigned card."""
    from edge_agoe.survey import deployment_edits

    _apply(state, deployment_edits.remove, name)


@app.command()
def history(state: State = DEFAULT_STATE) -> None:
    """List the changes to the deployments."""
    with opened(state, brief=True) as station:
        for each in station.store.deployment_changes.all():
            undone = "  (undone)" if each.undone_at else ""
            print(f"{each.id}  {each.made_at}  {each.description}{undone}")


@app.command()
def undo(state: State = DEFAULT_STATE) -> None:
    """Take back the latest change to the deployments."""
    from edge_agoe.survey import editing

    with opened(state) as station:
        taken = editing.undo(station.store, station.settings.event_gap_seconds)
    print(f"Undid change {taken.id} ({taken.description}).")


def _given(context: typer.Context) -> dict[str, Any]:
    """The command's flags that are fields of a deployment."""
    from edge_agoe.formats.deployment_sheet import parse_span
    from edge_agoe.survey.descriptions import parse_bound

    flags = {each.name for each in fields(Deployment)} - {"state", "downtime"}
    given = {name: context.params[name] for name in flags if context.params.get(name) is not None}
    given |= {name: None for name, value in given.items() if value == "" and name != "name"}
    for name in filter(given.get, ("start", "end", "ran_until")):
        given[name] = parse_bound(given[name], f"--{name.replace('_', '-')}")
    if downtime := context.params.get("downtime"):
        given["downtime"] = tuple(parse_span(text) for text in downtime if text not in ("", "none"))
    return given


def _apply(state: Path, change: Callable[..., "Edit"], *arguments: object) -> None:
    from edge_agoe.survey import listing

    with opened(state) as station:
        edit = change(station.store, station.settings.event_gap_seconds, *arguments)
        now = station.store.deployments.all()
        names = {now[id_].name for id_ in (edit.described | edit.regrouped) & now.keys()}
        touched = [
            each for each in listing.list_deployments(station.store) if each.deployment in names
        ]
    outcome = _outcome(edit.moved, sum(each.is_unassigned for each in now.values()))
    print("\n".join([*map(_about, touched), f"Done.{outcome}"]))


def _outcome(moved: int, waiting: int) -> str:
    said = [f" {moved} image(s) moved."] * bool(moved)
    return "".join(
        said + [f" {waiting} card(s) are unassigned; see `edge-agoe status`."] * bool(waiting)
    )


def _about(each: "DeploymentSummary") -> str:
    span = f", {each.first_image} to {each.last_image}" if each.first_image else ""
    outside = (
        f", {each.images_outside_dates} outside its dates" if each.images_outside_dates else ""
    )
    cards = f", on card {', '.join(map(str, each.cards))}" if each.cards else ""
    images = f"   {each.images} images{span}{outside}{cards}"
    like = f"; it looks like {each.suggestion}" if each.suggestion else ""
    if each.unassigned:
        return f"{each.deployment}  unassigned, from {each.folder}{like}\n{images}"
    nights = "" if each.trap_nights is None else f", {each.trap_nights:g} trap-nights"
    down = "".join(f", down {start} to {end}" for start, end in each.downtime)
    down += "".join(f", not observed {start} to {end}" for start, end in each.unobserved)
    body = ", ".join(filter(None, [each.camera, each.model, each.serial, each.folder]))
    camera = f"camera {each.camera_number}" + (f" ({body})" if body else "")
    camera += f", new times shifted by {each.clock_shift:+} s" if each.clock_shift else ""
    known = each.site, each.latitude, each.longitude, each.timezone
    place = ", ".join(str(value) for value in known if value is not None)
    period = f"{each.start or '?'} to {each.end or '?'}{down}{nights}"
    return f"{each.deployment}  at {place}; {camera}{like}\n   {period}\n{images}"
