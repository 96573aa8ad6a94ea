"""The page's routes. They are all coroutines, so that one thread uses the one connection."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from concurrent.futures import Executor
from contextlib import asynccontextmanager
from datetime import date
from functools import partial
from importlib import resources
from typing import Annotated, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from edge_agoe.errors import Refusal, first_problem
from edge_agoe.goals import Goal
from edge_agoe.labelling.queue import SHEET_EVENTS
from edge_agoe.protocol.listening import BodyLimit
from edge_agoe.records.species import require_species
from edge_agoe.review import access, answers
from edge_agoe.review.answers import Answer, Conflict, Name, Number, Share
from edge_agoe.review.deployment_views import DeploymentViews
from edge_agoe.review.rangers import Rangers
from edge_agoe.review.views import View, Views
from edge_agoe.station.locks import daemon_pid
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.filters import one_species

# With no daemon, the page settles the archive whenever no request has come for so long.
IDLE_SECONDS = 1.0


class Aim(BaseModel):
    kind: Literal["teach", "confirm", "rates"] = "teach"
    species: Name = ""
    occasion_days: Annotated[int, Field(ge=1, le=3660)] = 7
    from_site: bool = False

    def goal(self, store: Store) -> Goal:
        if self.kind != "confirm":
            return Goal(self.kind)
        return Goal(self.kind, one_species(store, self.species), self.occasion_days, self.from_site)


class Asking(BaseModel):
    aim: Aim = Aim()
    page: Name = ""  # a random name for one open page
    ranger: Name = ""
    skipped: list[Number] = []
    holding: list[Number] = []  # the events on its screen, if it asks ahead


class Assignment(BaseModel):
    card: str
    deployment: str
    is_new: bool = False


class Description(BaseModel):
    deployment: str
    changes: dict[Literal["site", "start", "end", "latitude", "longitude", "timezone"], str]


class Undo(BaseModel):
    change: Number


class Filters(BaseModel):
    species: str | None = None
    deployment: Number | None = None
    since: date | None = None
    until: date | None = None
    min_confidence: Share | None = None
    max_confidence: Share | None = None
    checked: Literal["yes", "no"] | None = None
    start: Number | None = None
    count: Annotated[int, Field(ge=0, le=1000)] = 0

    def selection(self) -> Selection:
        return Selection(
            species=require_species(self.species) if self.species else (),
            deployments=() if self.deployment is None else [self.deployment],
            by_ranger=None if self.checked is None else self.checked == "yes",
            **self.model_dump(include={"since", "until", "min_confidence", "max_confidence"}),
        )


def create_app(station: Station, loader: Executor, *, guarded: bool) -> FastAPI:
    """If `guarded`, the token is read for each request, so a new one ends the old at once."""
    store, views, last_request = station.store, Views(station, loader), time.monotonic()

    async def settle_when_idle() -> None:
        while True:
            is_idle = time.monotonic() - last_request > IDLE_SECONDS
            is_busy = is_idle and not daemon_pid(station.folder) and views.settle_some()
            await asyncio.sleep(0.01 if is_busy else IDLE_SECONDS)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(settle_when_idle())
        yield
        task.cancel()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    deployments, rangers = DeploymentViews(station), Rangers()
    app.add_middleware(BodyLimit)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        nonlocal last_request
        token = access.read_token(station.folder) if guarded else None
        response = access.check_request(request, token) or await answer(request)
        last_request = time.monotonic()
        response.headers.update(access.HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    def give(asking: Asking, choose: Callable[[Collection[int]], View]) -> View:
        view = choose({*asking.skipped, *asking.holding, *rangers.taken(asking.page)})
        given = [*asking.holding, *(each["event"] for each in view["events"])]
        rangers.give(asking.page, asking.ranger, given)
        return view | {"others": rangers.names(asking.page)}

    @app.post("/api/next")
    async def next_event(asking: Asking) -> View:
        return give(asking, partial(views.next_event, goal=asking.aim.goal(store)))

    @app.post("/api/goal")
    async def goal(aim: Aim) -> View:
        return views.goal(aim.goal(store))

    @app.post("/api/sheet")
    async def next_sheet(asking: Asking) -> View:
        return give(asking, views.next_sheet)

    @app.post("/api/labels")
    async def label(answer: Answer) -> View:
        return answers.save(store, views, answer)

    @app.post("/api/undo")
    async def undo(given: Undo) -> View:
        return answers.undo(store, given.change)

    @app.get("/api/deployments")
    async def list_deployments() -> View:
        return deployments.questions()

    @app.post("/api/deployments/assign")
    async def assign(given: Assignment) -> View:
        return deployments.assign(given.card, given.deployment, is_new=given.is_new)

    @app.post("/api/deployments/describe")
    async def describe(given: Description) -> View:
        return deployments.describe(given.deployment, {str(k): v for k, v in given.changes.items()})

    @app.post("/api/deployments/undo")
    async def undo_for_deployments(given: Undo) -> View:
        return deployments.undo(given.change)

    @app.get("/api/browse")
    async def browse(filters: Annotated[Filters, Query()]) -> View:
        return views.browse(filters.selection(), filters.start, filters.count)

    @app.get("/api/events")
    async def events(
        event: Annotated[list[Number], Query(min_length=1, max_length=SHEET_EVENTS)],
    ) -> View:
        return views.events(event)

    @app.get("/api/empties")
    async def empties(before: Annotated[int | None, Query(ge=0, lt=2**63)] = None) -> View:
        return views.empties(before)

    @app.get("/api/choices")
    async def choices() -> View:
        return views.choices()

    @app.get("/api/progress")
    async def progress() -> View:
        return views.progress()

    @app.get("/images/{sha256}")
    async def picture(sha256: str, full: bool = False, crop: bool = False) -> Response:
        jpeg = views.crop(sha256) if crop else views.picture(sha256, full=full)
        # A frame may turn out to show a person, and must not then live on in a browser.
        caching = {"Cache-Control": f"private, max-age={60 if station.people.hide else 3600}"}
        return Response(jpeg, media_type="image/jpeg", headers=caching)

    @app.exception_handler(Refusal)
    @app.exception_handler(OSError)
    async def refused(request: Request, cause: Exception) -> Response:
        status = 409 if isinstance(cause, Conflict) else 422
        return access.refusal(request, status, str(cause).encode(errors="replace").decode())

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return await refused(request, Refusal(f"{first_problem(error.errors())}."))

    @app.exception_handler(HTTPException)
    async def unknown(request: Request, error: HTTPException) -> Response:
        return access.refusal(request, error.status_code, "There is no such page.")

    app.mount("/", StaticFiles(directory=str(resources.files(__package__) / "static"), html=True))
    return app
