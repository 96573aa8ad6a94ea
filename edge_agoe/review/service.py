"""The process that serves the page."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import segno
import uvicorn

from edge_agoe.predict.threads import one_blas_thread
from edge_agoe.protocol.listening import authority, listen
from edge_agoe.protocol.loopback import is_loopback
from edge_agoe.review import access
from edge_agoe.review.routes import create_app
from edge_agoe.station.state import Station

MOST_CONNECTIONS = 100


def serve(station: Station, host: str, port: int) -> None:
    with (
        closing(listen(host, port)) as listening,
        one_blas_thread(),
        ThreadPoolExecutor(1, "loader") as loader,
    ):
        config = uvicorn.Config(
            create_app(station, loader, guarded=not is_loopback(host)),
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
        )
        # uvicorn raises the signal again once it has stopped, and the loader must still close.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print_links(station.folder, host, listening.getsockname()[1])
            uvicorn.Server(config).run([listening])


def print_links(state: Path, host: str, port: int) -> None:
    if is_loopback(host):
        print(f"http://{authority(host, port)}/", flush=True)
        return
    for address in access.addresses(host):
        link = f"http://{authority(address, port)}/?token={access.read_token(state)}"
        print(link)
        segno.make(link, micro=False).terminal(sys.stdout, border=2, compact=True)
    sys.stdout.flush()
