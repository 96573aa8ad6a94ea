"""deployments."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge_agoe.cli.label import place_named_images
from edge_agoe.cli.options import DAY, ENCODING, JSON, Opened, Reading, print_json
from edge_agoe.cli.parameters import argument, command, option
from edge_agoe.errors import Refusal

if TYPE_CHECKING:
    from edge_agoe.survey.editing import Edit
    from edge_agoe.survey.listing import DeploymentSummary

app = typer.Typer(help="Say which camera stood where, and when.", no_args_is_help=True)

NAME, NEW_NAME = argument("NAME"), option("NAME", "Its new name.")
DEGREES = option("DEGREES", "Decimal, in WGS 84.")
TIMEZONE = option("OFFSET", "Of the camera's clock: -08:00, or Africa/Nairobi.")


def _place(
    site: str | None = option("NAME", "The place's name."),
    latitude: float | None = DEGREES,
    longitude: float | None = DEGREES,
) -> dict[str, Any]:
    return {"site": site, "latitude": latitude, "longitude": longitude}


Place = Annotated[dict[str, Any], _place]  # by Deployment's field, like the next


def _description(
    place: Place,
    camera: str | None = option("NAME", "Your name for it."),
    serial: str | None = option("TEXT", "The serial number in its files."),
    folder: str | None = option("PATH", "A folder that only its cards come to."),
    timezone: str | None = TIMEZONE,
    start: str | None = DAY,
    end: str | None = DAY,
    downtime: list[str] | None = option("DATE/DATE", "When it did not work, or none. Repeat it."),
) -> dict[str, Any]:
    period = {"timezone": timezone, "start": start, "end": end, "downtime": downtime or None}
    return place | {"camera_name": camera, "serial": serial, "folder": folder} | period


Description = Annotated[dict[str, Any], _description]


@command(app, "list")
def list_deployments(station: Reading, as_json: bool = JSON) -> None:
    """Show the deployments, and the cards that wait for one."""
    from edge_agoe.survey import listing

    deployments = listing.list_deployments(station.store)
    if as_json:
        print_json(deployments)
    else:
        print("\n".join(map(_about, deployments)) or "There is no deployment yet.")


@command(app, "import")
def import_deployments(
    station: Opened,
    sheet: Path = argument("SHEET"),
    encoding: str | None = ENCODING,
    timezone: str | None = TIMEZONE,
    day_first: bool | None = option(
        None, "The order in a date such as 01/02/2026.", None, "--day-first/--month-first"
    ),
) -> None:
    """Read a spreadsheet, or the table of Camtrap DP, camtrapR or Wildlife Insights."""
    from edge_agoe.formats.deployment_files import read_deployments
    from edge_agoe.formats.label_files import read_labels
    from edge_agoe.labelling.clock_zones import set_zones
    from edge_agoe.survey.deployment_edits import import_rows
    from edge_agoe.survey.descriptions import checked
    from edge_agoe.survey.metadata import suggest_project

    store, read = station.store, read_deployments(sheet, encoding, day_first)
    media = None
    if read.package and store.deployments.latest(1):
        try:
            media = read_labels(read.package)
        except Refusal as refusal:
            read.sheet.notes.append(f"Its media are not read. {refusal}")
    if not set_zones(
        store,
        read.sheet.rows,
        media.rows if media else [],
        checked({"timezone": timezone})["timezone"],
    ):
        read.sheet.notes.append(
            "Its times are in UTC, and the cameras' clocks may not be. Import it again with "
            "--timezone, or after the cards are read."
        )
    edit = import_rows(store, read.sheet.rows, sheet)
    suggest_project(store, read.project)
    if media and read.package:
        try:
            place_named_images(store, media, read.package)
        except Refusal as refusal:
            read.sheet.notes.append(f"Its media are not placed. {refusal}")
    waiting = sum(each.is_unassigned for each in store.deployments.all().values())
    for note in read.sheet.notes:
        print(note, file=sys.stderr)
    print(f"Imported {len(read.sheet.rows)} deployment(s).{_outcome(edit.moved, waiting)}")


@command(app)
def add(station: Opened, description: Description, name: str = NAME) -> None:
    """Add a deployment, which needs no images yet."""
    from edge_agoe.survey import deployment_edits

    _show(deployment_edits.add(station.store, name, _given(description)))


@command(app)
def edit(
    station: Opened,
    description: Description,
    names: list[str] = argument("NAME..."),
    name: str | None = NEW_NAME,
    ran_until: str | None = option("DATE", "It ran up to then, however quiet it was."),
) -> None:
    """Correct deployments, or make an unassigned card one. An empty text takes a value away."""
    from edge_agoe.survey import deployment_edits

    changes = _given(description | {"name": name, "ran_until": ran_until})
    _show(deployment_edits.describe(station.store, names, changes))


@command(app)
def split(
    station: Opened,
    place: Place,
    whole: str = NAME,
    at: str = option("DATE", "When the later part starts.", ...),
    name: str | None = NEW_NAME,
) -> None:
    """Cut a deployment in two, as when its camera was moved. The flags describe the later part."""
    from edge_agoe.survey import deployment_edits
    from edge_agoe.survey.descriptions import parse_bound

    changes = _given(place | {"name": name})
    _show(deployment_edits.split(station.store, whole, parse_bound(at, "--at"), changes))


@command(app)
def merge(station: Opened, name: str = NAME, others: list[str] = argument("OTHER...")) -> None:
    """Make the others a part of the first."""
    from edge_agoe.survey import deployment_edits

    _show(deployment_edits.merge(station.store, name, others))


@command(app)
def reassign(
    station: Opened,
    name: str = NAME,
    to: str = argument("TO"),
    since: str | None = DAY,
    until: str | None = DAY,
    card: int | None = option("N", "Only this card's images."),
) -> None:
    """Move the images of an unassigned card, or of a deployment, to another."""
    from edge_agoe.survey import deployment_edits
    from edge_agoe.survey.descriptions import parse_bound

    span = since and parse_bound(since, "--since"), until and parse_bound(until, "--until")
    _show(deployment_edits.reassign(station.store, name, to, span, card))


@command(app)
def accept(station: Opened, cards: list[str] | None = argument("[CARD]...", None, None)) -> None:
    """Assign these cards, or all of them, to the deployments that their scenes suggest."""
    from edge_agoe.survey import deployment_edits

    _show(deployment_edits.accept(station.store, cards or ()))


@command(app)
def remove(station: Opened, name: str = NAME) -> None:
    """Remove a deployment. Its images stay, as an unassigned card."""
    from edge_agoe.survey import deployment_edits

    _show(deployment_edits.remove(station.store, name))


@command(app)
def history(station: Reading) -> None:
    """List the changes to the deployments."""
    for each in station.store.deployment_changes.all():
        undone = "  (undone)" if each.undone_at else ""
        print(f"{each.id}  {each.made_at}  {each.description}{undone}")


@command(app)
def undo(station: Opened) -> None:
    """Take back the latest change to the deployments."""
    from edge_agoe.survey import editing

    taken = editing.undo(station.store)
    print(f"Undid change {taken.id} ({taken.description}).")


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    from edge_agoe.formats.deployment_sheet import parse_span
    from edge_agoe.survey.descriptions import parse_bound

    given = {name: value for name, value in flags.items() if value is not None}
    given |= {name: None for name, value in given.items() if value == "" and name != "name"}
    for name in filter(given.get, ("start", "end", "ran_until")):
        given[name] = parse_bound(given[name], f"--{name.replace('_', '-')}")
    if downtime := given.get("downtime"):
        given["downtime"] = tuple(parse_span(text) for text in downtime if text not in ("", "none"))
    return given


def _show(edit: "Edit") -> None:
    from edge_agoe.survey import listing

    now = edit.store.deployments.all()
    names = {now[id_].name for id_ in (edit.described | edit.regrouped) & now.keys()}
    touched = [each for each in listing.list_deployments(edit.store) if each.deployment in names]
    outcome = _outcome(edit.moved, sum(each.is_unassigned for each in now.values()))
    print("\n".join([*map(_about, touched), f"Done.{outcome}"]))


def _outcome(moved: int, waiting: int) -> str:
    cards = f" {waiting} card(s) are unassigned; see `edge-agoe status`."
    return f" {moved} image(s) moved." * bool(moved) + cards * bool(waiting)


def _about(each: "DeploymentSummary") -> str:
    span = f", {each.first_image} to {each.last_image}" if each.first_image else ""
    outside = f", {count} outside its dates" if (count := each.images_outside_dates) else ""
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
