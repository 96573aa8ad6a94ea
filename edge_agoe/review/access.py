"""Who may use the page: this machine's own browser, or one with the token. Never another site."""

import fcntl
import hmac
import html
import secrets
import socket
import struct
from contextlib import suppress
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from edge_agoe.disk import write_durably
from edge_agoe.protocol.loopback import is_loopback
from edge_agoe.station.files import REVIEW_TOKEN

COOKIE = "edge_agoe_review"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_REFUSAL = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>edge-agoe review</title>
<link rel="icon" href="data:,"><main><h1>edge-agoe review</h1><p>{}</p></main></html>"""
_YEAR_SECONDS = 365 * 24 * 3600
_SIOCGIFADDR = 0x8915


def read_token(state: Path, *, renew: bool = False) -> str:
    """It lasts, so that its QR code can be taped inside the box."""
    path = state / REVIEW_TOKEN
    if renew or not path.exists() or not path.read_bytes().strip():
        write_durably(path, secrets.token_urlsafe(18).encode(), private=True)
    return path.read_text().strip()


def check_request(request: Request, token: str | None) -> Response | None:
    """A refusal or a redirect, or None to let it through. With no token, only loopback may."""
    headers, opening = request.headers, (request.method, request.url.path) == ("GET", "/")
    own_origin = headers.get("origin", "").partition("://")[2] == headers.get("host")
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if not opening and (foreign or ("origin" in headers and not own_origin)):
        return refusal(request, 403, "Another site may not use this page.")
    if token is None:
        # Another site can point its own name at this machine, but it cannot change the name.
        host = headers.get("host", "").rsplit(":", 1)[0].strip("[]")
        return None if is_loopback(host) else refusal(request, 403, "Open this page as localhost.")
    if opening and _same(request.query_params.get("token", ""), token):
        response = RedirectResponse("/", 303)  # which takes the token out of the address bar
        response.set_cookie(COOKIE, token, _YEAR_SECONDS, httponly=True, samesite="lax")
        return response
    if _same(request.cookies.get(COOKIE, ""), token):
        return None
    return refusal(
        request, 401, "This page needs its token. Scan the QR code from `edge-agoe review`."
    )


def addresses(host: str) -> list[str]:
    """Where a phone may find a page that listens on `host`. A hotspot has no route to ask."""
    if host not in ("", "0.0.0.0", "::"):
        return [host]
    found = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for _, name in socket.if_nameindex() if host != "::" else ():
            with suppress(OSError):  # it is down, or has no address
                answer = fcntl.ioctl(handle, _SIOCGIFADDR, struct.pack("256s", name.encode()))
                found.append(socket.inet_ntoa(answer[20:24]))
    return [each for each in found if not is_loopback(each)] or [socket.gethostname()]


def _same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())


def refusal(request: Request, status: int, message: str) -> Response:
    """As a page for a person, and as JSON for the page's own requests."""
    if request.url.path.startswith(("/api/", "/images/")):
        return JSONResponse({"detail": message}, status)
    return HTMLResponse(_REFUSAL.format(html.escape(message)), status)
