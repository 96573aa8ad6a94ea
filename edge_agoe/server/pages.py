"""The operator's pages. They run no script, and load nothing from elsewhere."""

import hmac
import re
import time
from datetime import datetime, timezone
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlencode

import jinja2
from fastapi import APIRouter, Cookie, Depends, Path, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from edge_agoe.protocol.documents import Tally
from edge_agoe.server import access, catalogue, health, publishing
from edge_agoe.server.api import Body
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.limits import LOGINS_A_MINUTE, Rate, address
from edge_agoe.server.rejections import Rejection
from edge_agoe.server.store import Store
from edge_agoe.server.store.stations import StationRecord

STATIONS_A_PAGE = 100
MODELS_SHOWN = 50

_COOKIE = "edge_agoe_login"
_OWN_PATH = re.compile(r"/[a-z?][\w/.?=&-]*", re.ASCII)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Login = Annotated[str, Cookie(alias=_COOKIE)]
Number = Annotated[int, Path(gt=0, lt=2**31)]
PageNumber = Annotated[int, Query(gt=0, lt=2**20)]


def routes(fleet: Fleet) -> APIRouter:
    router, attempts = APIRouter(include_in_schema=False), Rate(LOGINS_A_MINUTE, "logins")

    def logged_in(request: Request, cookie: Login = "") -> str:
        if not (operator := access.operator_with(fleet, cookie)):
            wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
            is_kept = request.method == "GET" and wanted != "/"
            query = f"?{urlencode({'next': wanted})}" if is_kept else ""
            raise Rejection(303, "Log in first.", {"Location": f"/login{query}"})
        return operator

    Operator = Annotated[str, Depends(logged_in)]

    def own_form(_: Operator, body: Body, cookie: Login = "") -> dict[str, str]:
        form, expected = _fields(body), access.form_token(cookie)
        if not hmac.compare_digest(form.get("token", "").encode(), expected.encode()):
            raise Rejection(403, "That form is out of date, or from another site. Open it again.")
        return form

    Form = Annotated[dict[str, str], Depends(own_form)]

    @router.get("/style.css")
    def style() -> Response:
        return Response(_templates.get_template("style.css").render(), media_type="text/css")

    @router.get("/login")
    def login_form(target: Annotated[str, Query(alias="next")] = "/") -> Response:
        with fleet.database.transaction() as store:
            return _page("login.html", nobody=not store.operators.any(), wrong=False, target=target)

    @router.post("/login")
    def log_in(request: Request, body: Body) -> Response:
        attempts.count(address(request))
        form = _fields(body)
        cookie = access.log_in(fleet, form.get("name", ""), form.get("password", ""))
        target = form["next"] if _OWN_PATH.fullmatch(form.get("next", "")) else "/"
        if not cookie:
            return _page("login.html", 403, nobody=False, wrong=True, target=target)
        response, secure = RedirectResponse(target, 303), request.url.scheme == "https"
        response.set_cookie(
            _COOKIE, cookie, access.LOGIN_SECONDS, secure=secure, httponly=True, samesite="lax"
        )
        return response

    @router.post("/logout")
    def log_out(cookie: Login = "") -> Response:
        access.log_out(fleet, cookie)
        return RedirectResponse("/login", 303)

    @router.get("/")
    def overview(operator: Operator, page: PageNumber = 1) -> Response:
        since, skip = health.silent_since(), (page - 1) * STATIONS_A_PAGE
        with fleet.database.transaction() as store:
            counts = store.stations.counts(since)
            return _page(
                "fleet.html",
                operator=operator,
                stations=store.stations.worst_first(since, skip, STATIONS_A_PAGE),
                counts=counts,
                release=store.releases.current(),
                page=page,
                more=skip + STATIONS_A_PAGE < sum(counts),
            )

    @router.get("/stations/{number}")
    def one_station(operator: Operator, number: Number) -> Response:
        with fleet.database.transaction() as store:
            station, ids = _station(store, number), store.models.ids(number)
            models = [store.models.latest(number, id_) for id_ in ids[:MODELS_SHOWN]]
            needs, release = store.files.needs(number).values(), store.releases.current()
        awaited = sum(need.size - need.held for need in needs)
        return _page(
            "station.html",
            operator=operator,
            station=station,
            models=models,
            awaited=awaited,
            release=release,
        )

    @router.get("/release")
    def release(operator: Operator, page: PageNumber = 1) -> Response:
        with fleet.database.transaction() as store:
            offer, active = store.releases.current(), store.stations.active()
        if not offer:
            message = "Nothing is published yet. Publish a model from its station's page."
            raise Rejection(404, message)
        uses = [(each, *health.release_use(each, offer)) for each in active]
        uses.sort(key=lambda use: use[1])
        skip = (page - 1) * STATIONS_A_PAGE
        return _page(
            "release.html",
            operator=operator,
            release=offer,
            uses=uses[skip : skip + STATIONS_A_PAGE],
            counts=(sum(is_used for _, is_used, _ in uses), len(uses)),
            page=page,
            more=skip + STATIONS_A_PAGE < len(uses),
        )

    @router.get("/stations/{number}/{action}")
    def ask_first(
        operator: Operator,
        number: Number,
        action: Literal["publish", "revoke"],
        model: str = "",
        cookie: Login = "",
    ) -> Response:
        with fleet.database.transaction() as store:
            station = _station(store, number)
            chosen = catalogue.choose(store, station, model) if action == "publish" else None
        token = access.form_token(cookie)
        return _page("confirm.html", operator=operator, station=station, model=chosen, token=token)

    @router.post("/stations/{number}/publish")
    def publish(form: Form, number: Number) -> Response:
        with fleet.database.transaction() as store:
            station = _station(store, number)
        publishing.publish(fleet, station.name, form.get("model"), alone="alone" in form)
        return RedirectResponse("/release", 303)

    @router.post("/stations/{number}/revoke")
    def revoke(_: Form, number: Number) -> Response:
        with fleet.database.transaction() as store:
            store.stations.revoke(_station(store, number).id)
        return RedirectResponse(f"/stations/{number}", 303)

    @router.get("/stations/{number}/models/{model}.onnx")
    def download(_: Operator, number: Number, model: str) -> Response:
        with fleet.database.transaction() as store:
            manifest = catalogue.choose(store, _station(store, number), model)
        headers = _HEADERS | {"Content-Disposition": f'attachment; filename="{manifest.id}.onnx"'}
        onnx = catalogue.as_onnx(fleet, manifest)
        return Response(onnx, 200, headers, "application/octet-stream")

    return router


def problem(rejection: Rejection) -> Response:
    response = _page("problem.html", rejection.status, message=str(rejection))
    response.headers.update(rejection.headers or {})
    return response


def _fields(body: bytes) -> dict[str, str]:
    return dict(parse_qsl(body[:4096].decode(errors="replace")))


def _station(store: Store, number: int) -> StationRecord:
    if not (station := store.stations.find(id=number)):
        raise Rejection(404, "There is no such station.")
    return station


def _page(template: str, status: int = 200, **values: object) -> Response:
    return HTMLResponse(_templates.get_template(template).render(values), status, _HEADERS)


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


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("edge_agoe.server"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "ago": _ago,
    "concerns": health.concerns,
    "grouped": "{:,}".format,
    "release_use": health.release_use,
    "share": _share,
    "utc": lambda moment: f"{datetime.fromtimestamp(moment, timezone.utc):%Y-%m-%d %H:%M} UTC",
}
