"""The operator's login, and the pages of stations and releases."""

import hmac
import re
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Cookie, Depends, Path, Query, Request, Response
from fastapi.responses import RedirectResponse

from edge_agoe.server import access, catalogue, health, publishing
from edge_agoe.server.api import Body
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.limits import LOGINS_A_MINUTE, Rate, address
from edge_agoe.server.rejections import Rejection
from edge_agoe.server.rendering import HEADERS, render, templates
from edge_agoe.server.store import Store
from edge_agoe.server.store.stations import StationRecord
from edge_agoe.server.survey import pages as survey_pages

STATIONS_A_PAGE = 100
MODELS_SHOWN = 50
RELEASES_SHOWN = 10

_COOKIE = "edge_agoe_login"
_OWN_PATH = re.compile(r"/[a-z?][\w/.?=&%+-]*", re.ASCII)

Login = Annotated[str, Cookie(alias=_COOKIE)]
Number = Annotated[int, Path(gt=0, lt=2**31)]
PageNumber = Annotated[int, Query(gt=0, lt=2**20)]


def routes(fleet: Fleet) -> APIRouter:
    router, attempts = APIRouter(include_in_schema=False), Rate(LOGINS_A_MINUTE, "logins")

    def logged_in(request: Request, cookie: Login = "") -> str:
        request.state.form_token = access.form_token(cookie)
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
    router.include_router(survey_pages.routes(fleet, logged_in, own_form))

    @router.get("/style.css")
    def style() -> Response:
        return Response(templates.get_template("style.css").render(), media_type="text/css")

    @router.get("/forms.js")
    def script() -> Response:
        return Response(templates.get_template("forms.js").render(), media_type="text/javascript")

    @router.get("/login")
    def login_form(target: Annotated[str, Query(alias="next")] = "/") -> Response:
        with fleet.database.transaction() as store:
            return render("login.html", nobody=not store.operators.any(), name=None, target=target)

    @router.post("/login")
    def log_in(request: Request, body: Body) -> Response:
        attempts.count(address(request))
        form = _fields(body)
        cookie = access.log_in(fleet, form.get("name", ""), form.get("password", ""))
        target = form["next"] if _OWN_PATH.fullmatch(form.get("next", "")) else "/"
        if not cookie:
            return render("login.html", 403, nobody=False, name=form.get("name", ""), target=target)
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
            return render(
                "fleet.html",
                operator=operator,
                stations=store.stations.worst_first(since, skip, STATIONS_A_PAGE),
                counts=counts,
                release=store.releases.current(),
                suspension=publishing.suspension(store),
                page=page,
                more=skip + STATIONS_A_PAGE < sum(counts),
            )

    @router.get("/stations/{number}")
    def one_station(operator: Operator, number: Number) -> Response:
        with fleet.database.transaction() as store:
            station, ids = _station(store, number), store.models.ids(number)
            models = [store.models.latest(number, id_) for id_ in ids[:MODELS_SHOWN]]
            needs, release = store.files.needs(number).values(), store.releases.current()
            suspension = publishing.suspension(store)
        awaited = sum(need.size - need.held for need in needs)
        return render(
            "station.html",
            operator=operator,
            station=station,
            models=models,
            awaited=awaited,
            release=release,
            suspension=suspension,
        )

    @router.get("/release")
    def release(operator: Operator, page: PageNumber = 1) -> Response:
        with fleet.database.transaction() as store:
            latest, active = store.releases.latest(RELEASES_SHOWN), store.stations.active()
            suspension = publishing.suspension(store)
        if not latest:
            message = "Nothing is published yet. Publish a model from its station's page."
            raise Rejection(404, message)
        offer = latest[0].offer
        uses = [(each, *health.release_use(each, offer)) for each in active]
        uses.sort(key=lambda use: use[1])
        skip = (page - 1) * STATIONS_A_PAGE
        return render(
            "release.html",
            operator=operator,
            release=offer,
            suspension=suspension,
            releases=[(each, publishing.species_in(fleet, each.offer)) for each in latest],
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
        request: Request,
        model: str = "",
    ) -> Response:
        with fleet.database.transaction() as store:
            station = _station(store, number)
            chosen = catalogue.choose(store, station, model) if action == "publish" else None
        token = request.state.form_token
        return render("confirm.html", operator=operator, station=station, model=chosen, token=token)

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
        headers = HEADERS | {"Content-Disposition": f'attachment; filename="{manifest.id}.onnx"'}
        onnx = catalogue.as_onnx(fleet, manifest)
        return Response(onnx, 200, headers, "application/octet-stream")

    return router


def problem(rejection: Rejection) -> Response:
    response = render("problem.html", rejection.status, message=str(rejection))
    response.headers.update(rejection.headers or {})
    return response


def _fields(body: bytes) -> dict[str, str]:
    return dict(parse_qsl(body[:4096].decode(errors="replace")))


def _station(store: Store, number: int) -> StationRecord:
    if not (station := store.stations.find(id=number)):
        raise Rejection(404, "There is no such station.")
    return station
