"""The `server` commands."""

import json
from collections.abc import Callable
from dataclasses import asdict
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge_agoe.cli.options import Json
from edge_agoe.errors import Refusal
from edge_agoe.records.names import printable

if TYPE_CHECKING:
    from edge_agoe.server.fleet import Fleet

QUOTA_MIB = 4096
_CREATING = "run", "add-station", "add-operator"  # the commands that may start a new fleet

Data = Annotated[
    Path | None, typer.Option(envvar="EDGE_AGOE_DATA", metavar="DIR", help="The server's folder.")
]
Database = Annotated[
    str | None,
    typer.Option(
        envvar="EDGE_AGOE_DATABASE", metavar="URL", help="PostgreSQL, in place of SQLite."
    ),
]
Bucket = Annotated[
    str | None,
    typer.Option(envvar="EDGE_AGOE_BUCKET", metavar="URL", help="s3://name, in place of a folder."),
]
Quota = Annotated[
    int,
    typer.Option(
        envvar="EDGE_AGOE_QUOTA_MIB", min=1, metavar="N", help="What one station may store."
    ),
]
Name = Annotated[str, typer.Argument(metavar="NAME")]
StationName = Annotated[str, typer.Argument(metavar="STATION")]
ModelId = Annotated[
    str | None,
    typer.Option(metavar="ID", help="A model's id, or its start. By default, the serving one."),
]

app = typer.Typer(help="Run the server that keeps a fleet's models.", no_args_is_help=True)


def _command(work: Callable[..., None]) -> None:
    """Adds a command. In place of its first parameter, it takes the options that open a fleet."""
    name = work.__name__.replace("_", "-")

    def opening(
        data: Data = None, database: Database = None, bucket: Bucket = None, **given: Any
    ) -> None:
        create = name in _CREATING and not given.get("new_token")
        try:
            from edge_agoe.server.fleet import open_fleet

            with open_fleet(data, database, bucket, create=create) as fleet:
                work(fleet, **given)
        except ModuleNotFoundError as error:
            raise Refusal(
                f"The server needs {error.name}. In the clone, run `pip install '.[server]'`."
            ) from error

    _, *own = signature(work).parameters.values()
    *shared, _ = signature(opening).parameters.values()
    opening.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    app.command(name, help=work.__doc__)(opening)


@_command
def run(
    fleet: "Fleet",
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0: any.")] = 8470,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="For TLS.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")] = None,
    allow_http: Annotated[
        bool, typer.Option("--allow-http", help="Serve other machines without TLS.")
    ] = False,
    quota_mib: Quota = QUOTA_MIB,
    requests_per_minute: Annotated[
        int, typer.Option(min=1, metavar="N", help="What one station may make.")
    ] = 1200,
) -> None:
    """Serve stations and the operator's page."""
    from edge_agoe.server.app import create_app, serve

    routes = create_app(fleet, quota_mib * 2**20, requests_per_minute)
    serve(routes, host, port, certificate, key, allow_http)


@_command
def add_station(
    fleet: "Fleet",
    name: Name,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace the token of a station that exists.")
    ] = False,
) -> None:
    """Enrol a station, and print its token. It is shown only once."""
    from edge_agoe.server import access

    print(access.add_station(fleet, name, new_token=new_token))


@_command
def revoke(fleet: "Fleet", station: StationName) -> None:
    """Make a station's token useless. Its models are kept."""
    from edge_agoe.server import access

    access.revoke(fleet, station)
    print(f"The token of {station} is revoked.")


@_command
def add_operator(fleet: "Fleet", name: Name) -> None:
    """Print a new password for the operator's page. It is shown only once."""
    from edge_agoe.server import access

    print(access.add_operator(fleet, name))


@_command
def remove_operator(fleet: "Fleet", name: Name) -> None:
    """End an operator's password and logins."""
    from edge_agoe.server import access

    access.remove_operator(fleet, name)
    print(f"{name} is no longer an operator.")


@_command
def stations(fleet: "Fleet", as_json: Json = False) -> None:
    """List the stations, with what needs attention."""
    from edge_agoe.server.catalogue import list_stations

    listed = list_stations(fleet)
    if as_json:
        print(json.dumps([asdict(each) for each in listed], indent=2))
        return
    for each in listed:
        state = "Revoked." if each.revoked else " ".join(each.concerns) or "Well."
        line = f"{each.name}  {each.last_contact or 'never'}  {len(each.models)} model(s)  {state}"
        print(printable(line))


@_command
def publish(
    fleet: "Fleet",
    station: StationName,
    model: ModelId = None,
    alone: Annotated[
        bool, typer.Option("--alone", help="Do not merge in the heads of other stations.")
    ] = False,
) -> None:
    """Make a station's model the one that new stations start from, and others are offered."""
    from edge_agoe.server import publishing

    release = publishing.publish(fleet, station, model, alone=alone)
    print(
        f"Release {release.number} is model {release.model}, with the labels of "
        f"{release.stations} station(s): {', '.join(release.species)}."
    )


@_command
def download(
    fleet: "Fleet",
    station: StationName,
    output: Annotated[Path, typer.Option(metavar="PATH", help="The file, or folder, to write.")],
    model: ModelId = None,
    images: Annotated[
        bool, typer.Option("--images", help="Write the images that it shared, and not a model.")
    ] = False,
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


@_command
def usb(
    fleet: "Fleet",
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the stick is mounted.")],
    quota_mib: Quota = QUOTA_MIB,
) -> None:
    """Take stations' reports from a stick, and write the replies and the release onto it."""
    from edge_agoe.protocol.stick import Stick
    from edge_agoe.server.usb import exchange

    summary = exchange(fleet, Stick(folder), quota_mib * 2**20)
    print(f"Took reports from: {', '.join(summary.received) or 'nobody'}.")
    print(f"Wrote replies for {summary.replies} station(s).")
    if summary.refused:
        raise Refusal("\n".join(summary.refused))
