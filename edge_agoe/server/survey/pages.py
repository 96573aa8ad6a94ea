"""The pages of the fleet's survey: what was recorded, its tables, and the species' names."""

import io
import shutil
import tempfile
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, ValidationError

from edge_agoe.server.fleet import Fleet
from edge_agoe.server.rendering import HEADERS, render
from edge_agoe.server.survey import overview, updates
from edge_agoe.server.survey.exports import FORMATS, FleetTables
from edge_agoe.server.survey.names import NEVER_MERGED
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.sheets import ExportOptions


class Chosen(BaseModel):
    """The fields of the page's two forms."""

    species: str = ""
    station: str = ""
    since: date | None = None
    until: date | None = None
    page: int = Field(default=1, gt=0, lt=2**20)
    format: str = "csv"
    independence: float = Field(default=30, ge=0, le=10**6)
    occasion_days: int = Field(default=7, ge=1, le=3660)
    occasions_from: Literal["survey", "site"] = "survey"
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    ranger_only: bool = False
    best_guess: bool = False
    with_people: bool = False
    exact_positions: bool = False

    def stations(self) -> list[str]:
        return [self.station] * bool(self.station)

    def asked(self) -> Asked:
        names = [self.species] * bool(self.species), (), ()
        trust = self.min_confidence, self.ranger_only, self.best_guess
        return Asked(*names, self.since, self.until, *trust)

    def options(self) -> ExportOptions:
        occasions = self.occasion_days, self.occasions_from == "site"
        shared = {"with_people": self.with_people, "exact_positions": self.exact_positions}
        return ExportOptions(self.independence, *occasions, **shared)


def _chosen(request: Request) -> Chosen:
    """A browser sends a field that is left blank."""
    try:
        return Chosen.model_validate({k: text for k, text in request.query_params.items() if text})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


Choice = Annotated[Chosen, Depends(_chosen)]


def routes(fleet: Fleet, logged_in: Callable[..., str], own_form: Callable[..., Any]) -> APIRouter:
    router = APIRouter()
    Operator = Annotated[str, Depends(logged_in)]

    @router.get("/species")
    def species(operator: Operator, chosen: Choice) -> Response:
        with fleet.database.transaction() as store:
            found = overview.read_overview(store, chosen.asked(), chosen.stations(), chosen.page)
        filters = chosen.model_dump(
            include={"species", "station", "since", "until"}, exclude_defaults=True
        )
        return render(
            "species.html",
            **vars(found),
            operator=operator,
            chosen=chosen,
            filters=filters,
            formats=FORMATS,
            link=lambda **changes: f"/species?{urlencode(filters | changes)}",
            doubt=overview.doubt,
            taken=overview.taken,
        )

    @router.get("/export")
    def export(_: Operator, chosen: Choice) -> Response:
        asked, options = chosen.asked(), chosen.options()
        tables = FleetTables(fleet, chosen.format, asked, chosen.stations(), options)
        if chosen.format == "camtrap-dp":
            with tempfile.TemporaryDirectory() as scratch:
                tables.write_package(folder := Path(scratch, "package"))
                data, ending = (
                    Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes(),
                    "zip",
                )
        else:
            tables.write(text := io.StringIO(newline=""))
            data, ending = text.getvalue().encode(), "html" if chosen.format == "report" else "csv"
        name = f"{chosen.format.replace('csv', 'events')}.{ending}"
        headers = HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(data, 200, headers, "application/octet-stream")

    @router.get("/names")
    def names(operator: Operator, request: Request) -> Response:
        with fleet.database.transaction() as store:
            known = updates.read_names(store)
        return render(
            "names.html",
            operator=operator,
            names=known,
            species=sorted(known.keys.keys() - NEVER_MERGED),
            token=request.state.form_token,
        )

    @router.post("/names")
    def merge(form: Annotated[dict[str, str], Depends(own_form)]) -> Response:
        updates.merge(fleet, form.get("name", ""), form.get("target"))
        return RedirectResponse("/names", 303)

    return router
