"""sync."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edge_agoe.cli.options import DEFAULT_STATE, Json, State, opened
from edge_agoe.station.link import is_linked


def sync(
    state: State = DEFAULT_STATE,
    server: Annotated[str | None, typer.Option(metavar="URL", help="The fleet's server.")] = None,
    token: Annotated[
        str | None,
        typer.Option(envvar="EDGE_AGOE_TOKEN", metavar="TEXT", help="The enrolment token."),
    ] = None,
    usb: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use this stick, and not the link.")
    ] = None,
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trust this certificate authority.")
    ] = None,
    allow_http: Annotated[
        bool, typer.Option("--allow-http", help="Send the token unencrypted to another machine.")
    ] = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="Forget the server and the token, and stop syncing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Push this station's models and pull the published one. The server is remembered."""
    from edge_agoe.sync import exchange

    with opened(state, create=bool(token) or is_linked(state)) as station:
        if forget:
            exchange.forget(station.store, station.folder)
            print("This station has no server now.")
            return
        done = exchange.sync(station, exchange.Choices(server, token, ca, allow_http, usb))
    if as_json:
        print(json.dumps(asdict(done), indent=2))
        return
    if done.name or usb:
        way = f"the stick at {usb}" if usb else f"the server, as {done.name}"
        print(
            f"Synced with {way}: {done.sent_bytes:,} bytes of files out, "
            f"and {done.received_bytes:,} in."
        )
    else:
        print("This station has no link. Add --usb DIR, or --server URL.")
    if done.unsent_models:
        print(f"{done.unsent_models} model(s) stay in the outbox until the server's reply comes.")
    if done.release:
        print(done.release)
