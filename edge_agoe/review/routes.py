"""The page's routes. They are all coroutines, so that one thread uses the one connection."""

from collections.abc import Awaitable, Callable
from datetime import date
from importlib import resources
from typing import Annotated, Literal

from fastapi import FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from edge_agoe.boxes import MOST_BOXES, Box
from edge_agoe.errors import Refusal, first_problem
from edge_agoe.formats.kinds import EMPTY
from edge_agoe.formats.label_rows import MAX_COUNT
from edge_agoe.formats.species import require_species
from edge_agoe.formats.tags import IDENTIFIED_BY, Group, Tags, require_tags
from edge_agoe.protocol.listening import BodyLimit
from edge_agoe.review import access
from edge_agoe.review.cards import CardViews
from edge_agoe.review.rescorer import Rescorer
from edge_agoe.review.views import View, Views
from edge_agoe.station.state import Station
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import Selection

# With few labels, this is long enough for the next event's predictions to use the last answer.
# With many, one answer changes little, and the predictions may be an answer or two old.
PATIENCE_SECONDS = 0.05

Number = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(max_length=10_000)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Skipped(BaseModel):
    skipped: list[Number] = []


class Seen(BaseModel):
    species: str
    count: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    # Each is x, y, width and height. With None they stay as they are.
    boxes: (
        Annotated[list[tuple[Share, Share, Share, Share]], Field(max_length=MOST_BOXES)] | None
    ) = None
    tags: dict[str, Text] = {}  # those that changed


class Answer(BaseModel):
    frames: Annotated[dict[Hash, Annotated[list[Seen], Field(min_length=1)]], Field(min_length=1)]
    identified_by: Text = ""


class Assignment(BaseModel):
    card: str
    deployment: str
    is_new: bool = False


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
    before: Number | None = None

    def selection(self) -> Selection:
        return Selection(
            species=require_species(self.species) if self.species else (),
            deployments=() if self.deployment is None else [self.deployment],
            by_ranger=None if self.checked is None else self.checked == "yes",
            **self.model_dump(include={"since", "until", "min_confidence", "max_confidence"}),
        )


def create_app(station: Station, rescorer: Rescorer, *, guarded: bool) -> FastAPI:
    """If `guarded`, the token is read for each request, so a new one ends the old at once."""
    app, views = FastAPI(openapi_url=None), Views(station.store, station.people, station.folder)
    cards = CardViews(station)
    app.add_middleware(BodyLimit)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        token = access.read_token(station.folder) if guarded else None
        response = access.check_request(request, token) or await answer(request)
        response.headers.update(access.HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    @app.post("/api/next")
    async def next_event(given: Skipped) -> View:
        rescorer.wait_for(station.store.heads.version(), PATIENCE_SECONDS)
        return views.next_event(given.skipped)

    @app.post("/api/group")
    async def next_group(given: Skipped) -> View:
        rescorer.wait_for(station.store.heads.version(), PATIENCE_SECONDS)
        return views.next_group(given.skipped)

    @app.post("/api/labels")
    async def label(answer: Answer) -> View:
        signed = {IDENTIFIED_BY: answer.identified_by} if answer.identified_by.strip() else {}
        summary = views.label({key: _label(seen, signed) for key, seen in answer.frames.items()})
        rescorer.wake()
        return summary

    @app.post("/api/undo")
    async def undo(given: Undo) -> View:
        undone = views.undo(given.change)
        rescorer.wake()
        return undone

    @app.get("/api/cards")
    async def unassigned() -> View:
        return cards.questions()

    @app.post("/api/cards")
    async def assign(given: Assignment) -> View:
        return cards.assign(given.card, given.deployment, is_new=given.is_new)

    @app.post("/api/cards/undo")
    async def unassign(given: Undo) -> View:
        return cards.undo(given.change)

    @app.get("/api/events")
    async def events(filters: Annotated[Filters, Query()]) -> View:
        return views.events(filters.selection(), filters.before)

    @app.get("/api/events/{number}")
    async def event(number: Annotated[int, Path(ge=0, lt=2**63)]) -> View:
        return views.event(number)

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
        caching = {"Cache-Control": "private, max-age=3600"}
        return Response(jpeg, media_type="image/jpeg", headers=caching)

    @app.exception_handler(Refusal)
    @app.exception_handler(OSError)
    async def refused(_: Request, cause: Exception) -> Response:
        return JSONResponse({"detail": str(cause).encode(errors="replace").decode()}, 422)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return await refused(request, Refusal(f"{first_problem(error.errors())}."))

    app.mount("/", StaticFiles(directory=str(resources.files(__package__) / "static"), html=True))
    return app


def _label(seen: list[Seen], signed: Tags) -> Label:
    counts = {name: each.count for each in seen for name in require_species(each.species)}
    if len(counts) > 1:
        counts.pop(EMPTY, None)
    boxes = {
        name: tuple(filter(None, (Box.clipped(*edges) for edges in each.boxes)))
        for each in seen
        for name in require_species(each.species) - {EMPTY}
        if each.boxes is not None
    }
    counted = {name: count for name, count in counts.items() if count and name != EMPTY}
    tags = {
        name: (Group(None, given),)
        for each in seen
        for name in require_species(each.species) & counts.keys()
        if (given := require_tags({**signed, **each.tags}))
    }
    return Label(frozenset(counts), counted, boxes=boxes, tags=tags)
