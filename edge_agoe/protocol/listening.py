"""What the fleet's server and the ranger's page both need in order to listen."""

import socket

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import MAX_BODY_BYTES


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise Refusal(f"Cannot listen: {error.strerror}. Check --host and --port.") from error
    # Without this, an answer's body waits 40 ms for its headers to be acknowledged.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class BodyLimit:
    """Refuses by the stated length, before a byte of the body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        answer = self._app
        if "transfer-encoding" in headers:
            answer = JSONResponse({"detail": "A body needs a Content-Length."}, 411)
        elif int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            answer = JSONResponse({"detail": f"A body has at most {MAX_BODY_BYTES} bytes."}, 413)
        await answer(scope, receive, send)
