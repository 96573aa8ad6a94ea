"""The operator's pages as HTML. They load nothing from elsewhere, and work without scripts."""

import time
from datetime import datetime, timezone

import jinja2
from fastapi import Response
from fastapi.responses import HTMLResponse

from edge_agoe.protocol.documents import Tally
from edge_agoe.server import health

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def render(template: str, status: int = 200, **values: object) -> Response:
    return HTMLResponse(templates.get_template(template).render(values), status, HEADERS)


def _ago(moment: int) -> str:
    seconds = time.time() - moment
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)} ago"
    return "just now"


def _share(tally: Tally) -> str:
    if not tally.checked:
        return "none yet"
    return f"{tally.right / tally.checked:.0%} of {tally.checked:,}"


templates = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(f"edge_agoe.{each}") for each in ("server", "report")]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {
    "ago": _ago,
    "concerns": health.concerns,
    "grouped": "{:,}".format,
    "release_use": health.release_use,
    "share": _share,
    "utc": lambda moment: f"{datetime.fromtimestamp(moment, timezone.utc):%Y-%m-%d %H:%M} UTC",
}
