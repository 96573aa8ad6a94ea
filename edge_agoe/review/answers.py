"""Saving what a ranger had on the screen: once, whole, and never over an unseen answer."""

from typing import Annotated

from pydantic import BaseModel, Field

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_rows import MAX_COUNT
from edge_agoe.labelling import changes
from edge_agoe.records.boxes import MOST_BOXES, Box
from edge_agoe.records.kinds import ANIMAL, EMPTY
from edge_agoe.records.species import require_species
from edge_agoe.records.tags import IDENTIFIED_BY, Group, flattened, require_tags
from edge_agoe.review.views import View, Views
from edge_agoe.store import Store
from edge_agoe.store.labels import Label
from edge_agoe.store.queue import NOT_EMPTY

Number = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(max_length=200)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Seen(BaseModel):
    species: str
    count: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    # Each is x, y, width and height. With None they stay as they are.
    boxes: list[tuple[Share, Share, Share, Share]] | None = Field(None, max_length=MOST_BOXES)
    tags: dict[str, Annotated[str, Field(max_length=10_000)]] = {}


class Frame(BaseModel):
    seen: list[Seen]  # with none, the ranger says only that it is not empty
    version: Number = 0  # as the page was given it


class Answer(BaseModel):
    id: Annotated[str, Field(pattern="^[0-9a-f]{16,64}$")]
    ranger: Name = ""
    frames: Annotated[dict[Hash, Frame], Field(min_length=1)]


class Conflict(Refusal):
    """A frame's label has changed since the page showed it."""


def save(store: Store, views: Views, answer: Answer) -> View:
    """An answer that comes again, as after a lost reply, gets the first one's change."""
    name = " ".join(answer.ranger.split())
    signed = require_tags({IDENTIFIED_BY: name} if name else {})
    with store.transaction():
        if change := store.labels.change_of(answer.id):
            return {"change": change, "new_species": {}}
        frames = {views.image(sha256): frame for sha256, frame in answer.frames.items()}
        for image, frame in frames.items():
            if store.labels.ranger_change(image) != frame.version:
                raise Conflict(f"Not saved. {_who_said(store.labels.current(image))} meanwhile.")
        labels = {image: _label(frame.seen, signed) for image, frame in frames.items()}
        events = {store.images.event_of(image) for image in labels}
        what = f"event {min(events)}" if len(events) == 1 else f"{len(events)} events"
        who = f" by {signed[IDENTIFIED_BY]}" if signed else ""
        summary = changes.add_labels(store, labels, f"{what}, on the page{who}", answer.id)
    new = {name: near for name, near in summary.new_species.items() if name not in (EMPTY, ANIMAL)}
    return {"change": summary.change, "new_species": new}


def undo(store: Store, change: int) -> View:
    """Asked again, it changes nothing more."""
    with store.transaction():
        if not any(each.undone_at for each in store.labels.changes(change) if each.id == change):
            changes.undo(store, change)
    return {}


def _who_said(label: Label) -> str:
    if label.machine or not label.species:
        return "Its label was undone"
    who = flattened(group for each in label.tags.values() for group in each).get(IDENTIFIED_BY)
    return f"{who or 'Someone else'} called it {' and '.join(sorted(label.species))}"


def _label(seen: list[Seen], signed: dict[str, str]) -> Label:
    if not seen:
        return Label(frozenset([ANIMAL]), machine=True, model=NOT_EMPTY)
    named = {name: each for each in seen for name in require_species(each.species)}
    animals = {name: each for name, each in named.items() if name != EMPTY}
    counts = {name: each.count for name, each in animals.items() if each.count}
    boxes = {
        name: tuple(filter(None, (Box.clipped(*edges) for edges in each.boxes)))
        for name, each in animals.items()
        if each.boxes is not None
    }
    tags = {
        name: (Group(None, require_tags(each.tags) | signed),)
        for name, each in (animals or named).items()
    }
    return Label(frozenset(tags), counts, boxes=boxes, tags=tags, is_whole=True)
