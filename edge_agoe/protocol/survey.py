"""A station's survey as numbered rows, which the server keeps a copy of.

The rows that changed travel as one file: a line for each, compressed together.
"""

import io
import lzma
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from edge_agoe.errors import Refusal, first_problem
from edge_agoe.protocol.documents import Count
from edge_agoe.records.deployment import Contents, Deployment, time_zone
from edge_agoe.records.effort import Doubt
from edge_agoe.records.images import Project, Source
from edge_agoe.records.tags import Group

ABOUT, DEPLOYMENT, EVENT, FAILURE = "about", "deployment", "event", "failure"
MAX_NUMBER = 10**9 - 1

# With no header, so that a small change is a small file, and a reader needs little memory.
_LZMA: dict[str, Any] = {
    "format": lzma.FORMAT_RAW,
    "filters": [{"id": lzma.FILTER_LZMA2, "dict_size": 2**20, "lc": 4, "pb": 0}],
}
_FIRST, _LAST = -6e10, 25e10  # seconds, within the years that Python has

Number = Annotated[int, Field(ge=0, le=MAX_NUMBER)]
Name = Annotated[str, Field(pattern=r"^[^\x00;]{1,200}$")]
Taxon = Annotated[str, Field(pattern=r"^[^\x00]{0,500}$")]
Chance = Annotated[float, Field(ge=0, le=1.001)]
Seconds = Annotated[float, Field(ge=_FIRST, le=_LAST)]


class Answer(NamedTuple):
    """An `Identification` with no more of its boxes than their number."""

    species: Name
    source: Source
    animals: Count | None
    boxes: Annotated[int, Field(ge=0, le=10_000)]
    guess: Name | None
    coarse: bool
    model: str | None
    groups: tuple[Group, ...]
    confidence: Chance | None


class Frame(NamedTuple):
    seconds: Seconds  # into its event
    file: str  # only where a visit may begin with it
    clip: Count  # which of the event's, or 0
    places: tuple[Doubt, ...] | None  # where it may be from, if it has no capture time
    named: tuple[Answer, ...]
    guessed: tuple[Answer, ...] | None  # only where `as_guess` does not give them


class Event(NamedTuple):
    """With the fields of its `EventSummary`. The times in `confirmed` are from its start."""

    deployment: Number
    start: Seconds
    folder: str
    frames: Annotated[tuple[Frame, ...], Field(min_length=1)]
    stratum: Count
    drawn: bool
    checked: bool
    confirmed: dict[Name, tuple[Seconds, Seconds]]
    chances: dict[Name, Chance]
    named: dict[Name, Chance]


class Deployed(NamedTuple):
    deployment: Deployment
    contents: Contents
    days: list[list[date]]


class About(NamedTuple):
    species: dict[Name, Taxon]  # every name in the events, with its scientific name or ""
    not_species: list[Name]
    project: Project


def as_guess(answer: Answer) -> Answer:
    return (
        answer._replace(species=answer.guess, guess=None, coarse=False) if answer.guess else answer
    )


def _in_range(event: Event) -> Event:
    if not all(_FIRST <= event.start + frame.seconds <= _LAST for frame in event.frames):
        raise ValueError("a frame's year is out of range")
    return event


def _usable(row: Deployed) -> Deployed:
    """One station's row must not be able to stop the whole fleet's tables."""
    own, has = row.deployment, row.contents
    bounds = own.start, own.end, own.ran_until, own.empty_until, has.first_image, has.last_image
    days = (str(day) for card in row.days for day in card)
    given = *(each for each in bounds if each is not None), *days, *sum(own.downtime, ())
    if any(each.tzinfo or not 1 < each.year < 9999 for each in map(datetime.fromisoformat, given)):
        raise ValueError("a time has a zone, or a year out of range")
    if not (abs(own.latitude or 0) <= 90 and abs(own.longitude or 0) <= 180):
        raise ValueError("the position is not in degrees")
    if own.timezone:
        time_zone(own.timezone)
    return row


ROWS: dict[str, TypeAdapter[Any]] = {
    ABOUT: TypeAdapter(About),
    DEPLOYMENT: TypeAdapter(Annotated[Deployed, AfterValidator(_usable)]),
    EVENT: TypeAdapter(Annotated[Event, AfterValidator(_in_range)]),
    FAILURE: TypeAdapter(list[Doubt]),
}


class Change(NamedTuple):
    kind: str
    number: int
    text: str | None  # JSON, or None for a row that has gone


def checked(change: Change) -> Change:
    kind, number, text = change
    if kind not in ROWS or not 0 <= number <= MAX_NUMBER:
        raise Refusal("A row of the survey has no known kind and number.")
    try:
        if text:
            ROWS[kind].validate_json(text)
    except ValidationError as error:
        problem = first_problem(error.errors())
        raise Refusal(f"The survey's {kind} {number} is not valid: {problem}.") from error
    return change


def pack(changes: Iterable[Change]) -> tuple[bytes, int]:
    """With the bytes that it unpacks to."""
    packed = io.BytesIO()
    with lzma.open(packed, "wb", **_LZMA) as file:
        size = sum(file.write(f"{k} {n} {text or ''}\n".encode()) for k, n, text in changes)
    return packed.getvalue(), size


def unpack(data: bytes, size: int) -> Iterator[Change]:
    """Each row is checked, and no more than `size` bytes are read."""
    try:
        with lzma.open(io.BytesIO(data), **_LZMA) as file:
            while line := file.readline(size + 1):
                if (size := size - len(line)) < 0:
                    raise ValueError("there is more than was reported")
                kind, number, text = line.decode().rstrip("\n").split(" ", 2)
                yield checked(Change(kind, int(number), text or None))
    except (EOFError, ValueError, lzma.LZMAError) as error:
        raise Refusal(f"The station's events cannot be read: {error}.") from error
