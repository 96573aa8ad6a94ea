"""The `server` commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_agoe.cli.export import Filters, Options
from edge_agoe.cli.options import JSON, print_json
from edge_agoe.cli.parameters import argument, command, flag, option
from edge_agoe.disk import replacing
from edge_agoe.errors import Refusal
from edge_agoe.records.names import printable

if TYPE_CHECKING:
    from edge_agoe.server.fleet import Fleet

QUOTA = option("N", "What one station may store.", 4096, envvar="EDGE_AGOE_QUOTA_MIB", min=1)
NAME, STATION = argument("NAME"), argument("STATION")
MODEL = option("ID", "A model's id, or its start. By default, the serving one.")

_CREATING = "run", "add-station", "add-operator"  # the commands that may start a new fleet

app = typer.Typer(
    help="Run the server that keeps a fleet's events and models.", no_args_is_help=True
)


@contextmanager
def _fleet(
    context: typer.Context,
    data: Path | None = option("DIR", "The server's folder.", envvar="EDGE_AGOE_DATA"),
    database: str | None = option("URL", "A PostgreSQL to use.", envvar="EDGE_AGOE_DATABASE"),
    bucket: str | None = option("URL", "An S3 bucket, as s3://name.", envvar="EDGE_AGOE_BUCKET"),
) -> Iterator["Fleet"]:
    create = context.info_name in _CREATING and not context.params.get("new_token")
    try:
        from edge_agoe.server.fleet import open_fleet

        with open_fleet(data, database, bucket, create=create) as fleet:
            yield fleet
    except ModuleNotFoundError as error:
        remedy = "In the clone, run `pip install '.[server]'`."
        raise Refusal(f"The server needs {error.name}. {remedy}") from error


Opened = Annotated["Fleet", _fleet]


@command(app)
def run(
    fleet: Opened,
    host: str = option("ADDRESS", "Where to listen.", "127.0.0.1"),
    port: int = option("N", "0: any.", 8470, min=0, max=65535),
    certificate: Path | None = option("FILE", "For TLS."),
    key: Path | None = option("FILE", "Its private key."),
    allow_http: bool = flag("--allow-http", "Serve other machines without TLS."),
    quota_mib: int = QUOTA,
    requests_per_minute: int = option("N", "What one station may make.", 1200, min=1),
) -> None:
    """Serve stations and the operator's page."""
    from edge_agoe.server.app import create_app, serve

    routes = create_app(fleet, quota_mib * 2**20, requests_per_minute)
    serve(routes, host, port, certificate, key, allow_http)


@command(app)
def add_station(
    fleet: Opened,
    name: str = NAME,
    new_token: bool = flag("--new-token", "Replace the token of a station that exists."),
) -> None:
    """Enrol a station, and print its token. It is shown only once."""
    from edge_agoe.server import access

    print(access.add_station(fleet, name, new_token=new_token))


@command(app)
def revoke(fleet: Opened, station: str = STATION) -> None:
    """Make a station's token useless. Its models and events are kept."""
    from edge_agoe.server import access, publishing

    access.revoke(fleet, station)
    print(f"The token of {station} is revoked.")
    with fleet.database.transaction() as store:
        if suspension := publishing.suspension(store):
            print(printable(f"{suspension} Run `edge-agoe server publish` for one without them."))


@command(app)
def add_operator(fleet: Opened, name: str = NAME) -> None:
    """Print a new password for the operator's page. It is shown only once."""
    from edge_agoe.server import access

    print(access.add_operator(fleet, name))


@command(app)
def remove_operator(fleet: Opened, name: str = NAME) -> None:
    """End an operator's password and logins."""
    from edge_agoe.server import access

    access.remove_operator(fleet, name)
    print(f"{name} is no longer an operator.")


@command(app)
def stations(fleet: Opened, as_json: bool = JSON) -> None:
    """List the stations, with what needs attention."""
    from edge_agoe.server.catalogue import list_stations

    listed = list_stations(fleet)
    if as_json:
        print_json(listed)
        return
    for each in listed:
        state = "Revoked." if each.revoked else " ".join(each.concerns) or "Well."
        line = f"{each.name}  {each.last_contact or 'never'}  {len(each.models)} model(s)  {state}"
        print(printable(line))


@command(app)
def publish(
    fleet: Opened,
    station: str = STATION,
    model: str | None = MODEL,
    alone: bool = flag("--alone", "Do not merge in the heads of other stations."),
) -> None:
    """Make a station's model the one that new stations start from, and others are offered."""
    from edge_agoe.server import publishing

    release = publishing.publish(fleet, station, model, alone=alone)
    print(
        f"Release {release.number} is model {release.model}, with the labels of "
        f"{release.stations} station(s): {', '.join(release.species)}."
    )


@command(app)
def download(
    fleet: Opened,
    station: str = STATION,
    output: Path = option("PATH", "The file, or folder, to write.", ...),
    model: str | None = MODEL,
    images: bool = flag("--images", "Write the images that it shared, and not a model."),
) -> None:
    """Write a station's model as one ONNX file, with its head."""
    from edge_agoe.server import catalogue

    if images:
        print(f"Wrote {catalogue.write_images(fleet, station, output)} images to {output}.")
    else:
        manifest = catalogue.model_of(fleet, station, model)
        output.write_bytes(catalogue.as_onnx(fleet, manifest))
        head = "with its head" if manifest.heads() else "which has no head yet"
        print(f"Wrote model {manifest.id}, {head}, to {output}.")


@command(app)
def export(
    fleet: Opened,
    filters: Filters,
    options: Options,
    station: list[str] | None = option("NAME", "Only this station. Repeat it."),
    format_: str = option("FORMAT", "As at a station, or report.", "csv", "--format"),
    output: Path | None = option("PATH", "Write there, not to standard output."),
) -> None:
    """Write a table of the whole fleet's survey."""
    from edge_agoe.server.survey.exports import FleetTables

    tables = FleetTables(fleet, format_, filters, station or (), options)
    if format_ != "camtrap-dp":
        with replacing(output) if output else nullcontext(sys.stdout) as file:
            tables.write(file)
    elif output:
        tables.write_package(output)
    else:
        raise Refusal("A Camtrap DP is a folder of four files. Name one with --output.")


@command(app)
def species(fleet: Opened) -> None:
    """List the fleet's species, with their scientific names and what else stations call them."""
    from edge_agoe.server.survey.names import NEVER_MERGED
    from edge_agoe.server.survey.updates import read_names

    with fleet.database.transaction() as store:
        names = read_names(store)
    for name in sorted(names.keys.keys() - NEVER_MERGED):
        taxon, others = names.scientific_names.get(name, "-"), ", ".join(names.aliases(name))
        print(printable(f"{name}  {taxon}" + f"  also {others}" * bool(others)))
    for name, target in names.merges.items():
        print(f"{name} is merged into {target}.")


@command(app)
def merge(
    fleet: Opened,
    name: str = NAME,
    into: str | None = argument("INTO", "The name to keep.", None),
    undo: bool = flag("--undo", "Make NAME a species of its own again."),
) -> None:
    """Count one species as another in the fleet's tables. No station's names change."""
    from edge_agoe.server.survey import updates

    if undo == bool(into):
        raise Refusal("Give either the name to merge it into, or --undo.")
    updates.merge(fleet, name, into)
    print(f"{name} is no longer merged." if undo else f"{name} is merged into {into}.")


@command(app)
def usb(
    fleet: Opened, folder: Path = argument("DIR", "Where the stick is."), quota_mib: int = QUOTA
) -> None:
    """Take stations' reports from a stick, and write the replies and the release onto it."""
    from edge_agoe.protocol.stick import Stick
    from edge_agoe.server.usb import exchange

    summary = exchange(fleet, Stick(folder), quota_mib * 2**20)
    print(f"Took reports from: {', '.join(summary.received) or 'nobody'}.")
    print(f"Wrote replies for {summary.replies} station(s).")
    if summary.refused:
        raise Refusal("\n".join(summary.refused))
