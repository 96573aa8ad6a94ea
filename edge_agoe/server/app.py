"""The web application, and the process that serves it."""

import logging
import ssl
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from edge_agoe import __version__
from edge_agoe.errors import Refusal, first_problem
from edge_agoe.protocol.listening import BodyLimit, authority, listen
from edge_agoe.protocol.loopback import is_loopback
from edge_agoe.server import api, pages
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.rejections import Rejection, Unavailable

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 1000


def create_app(fleet: Fleet, quota_bytes: int, requests_a_minute: int) -> FastAPI:
    """Both limits are for each station."""
    fleet.objects.check()
    # FastAPI's own pages for the description load their scripts from other sites.
    app = FastAPI(title="edge-agoe fleet", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(BodyLimit)
    app.include_router(api.routes(fleet, quota_bytes, requests_a_minute))
    app.include_router(pages.routes(fleet))

    @app.exception_handler(Refusal)
    def refused(request: Request, refusal: Refusal) -> Response:
        if isinstance(refusal, Unavailable):
            log.error("%s", refusal)
            refusal = Rejection(503, "The server cannot reach its storage. Its log says why.")
        if not isinstance(refusal, Rejection):
            refusal = Rejection(422, str(refusal))
        if not request.url.path.startswith("/v1/"):
            return pages.problem(refusal)
        return JSONResponse({"detail": str(refusal)}, refusal.status, refusal.headers)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        problem = first_problem(error.errors()).encode(errors="replace").decode()
        return refused(request, Refusal(f"The request is not valid. {problem}."))

    @app.exception_handler(HTTPException)
    def unknown(request: Request, error: HTTPException) -> Response:
        if request.url.path.startswith("/v1/"):
            return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        message = "There is no such page." if error.status_code == 404 else f"{error.detail}."
        return pages.problem(Rejection(error.status_code, message))

    @app.exception_handler(ClientDisconnect)
    def cut(*_: object) -> Response:
        return Response(status_code=400)  # links break all the time, and nobody hears this

    return app


def serve(
    app: FastAPI, host: str, port: int, certificate: Path | None, key: Path | None, allow_http: bool
) -> None:
    if not (certificate or allow_http or is_loopback(host)):
        raise Refusal(
            f"On {host}, tokens and passwords would come unencrypted. Give --certificate "
            "and --key, or add --allow-http if a proxy in front does the TLS."
        )
    config = uvicorn.Config(
        app,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_level="warning",
        server_header=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_keep_alive=60,
        timeout_graceful_shutdown=10,
    )
    try:
        config.load()
    except (ssl.SSLError, FileNotFoundError) as error:
        raise Refusal(f"--certificate and --key must be a pair of PEM files: {error}.") from error
    listening = listen(host, port)
    scheme = "https" if certificate else "http"
    log.info("Serving on %s://%s", scheme, authority(host, listening.getsockname()[1]))
    uvicorn.Server(config).run([listening])
