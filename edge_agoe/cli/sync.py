"""sync."""

from pathlib import Path

from edge_agoe.cli.options import JSON, STATE, opened, print_json
from edge_agoe.cli.parameters import flag, option
from edge_agoe.station.link import is_linked


def sync(
    state: Path = STATE,
    server: str | None = option("URL", "The fleet's server."),
    token: str | None = option("TEXT", "The enrolment token.", envvar="EDGE_AGOE_TOKEN"),
    usb: Path | None = option("DIR", "Use this stick, and not the link."),
    ca: Path | None = option("FILE", "Trust this certificate authority."),
    allow_http: bool = flag("--allow-http", "Send the token unencrypted to another machine."),
    forget: bool = flag("--forget", "Forget the server and the token, and stop syncing."),
    background: bool = flag("--background", "Finish no predictions first, as the daemon syncs."),
    as_json: bool = JSON,
) -> None:
    """Send this station's events and models, and take the release. The server is remembered."""
    from edge_agoe.sync import exchange

    with opened(state, create=bool(token) or is_linked(state)) as station:
        if forget:
            exchange.forget(station.store, station.folder)
            print("This station has no server now.")
            return
        choices = exchange.Choices(server, token, ca, allow_http, usb, background)
        done = exchange.sync(station, choices)
    if as_json:
        print_json(done)
        return
    if done.name or usb:
        way = f"the stick at {usb}" if usb else f"the server, as {done.name}"
        files = f"{done.sent_bytes:,} bytes of files out, and {done.received_bytes:,} in"
        print(f"Synced with {way}: {files}.")
    else:
        print("This station has no link. Add --usb DIR, or --server URL.")
    if done.unsent_models:
        print(f"{done.unsent_models} model(s) stay in the outbox until the server's reply comes.")
    if done.release:
        print(done.release)
