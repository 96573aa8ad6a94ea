"""review."""

from typing import Annotated

import typer

from edge_agoe.cli.options import DEFAULT_STATE, State, configure_pillow, opened


def review(
    state: State = DEFAULT_STATE,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. For a phone, 0.0.0.0.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0: any.")] = 8471,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace the token, which shuts out every phone.")
    ] = False,
    link_only: Annotated[
        bool, typer.Option("--link-only", help="Print the link and its QR code, and exit.")
    ] = False,
) -> None:
    """Serve the ranger's page."""
    from edge_agoe.review import access, service

    configure_pillow()
    with opened(state) as station:
        if new_token:
            access.read_token(station.folder, renew=True)
        if link_only:
            service.print_links(station.folder, host, port)
        else:
            service.serve(station, host, port)
