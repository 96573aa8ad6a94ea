"""Deployments and their cameras. All times are on the camera's clock, with no zone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import PurePosixPath
from typing import Literal
from zoneinfo import ZoneInfo

from edge_agoe.records.names import heading_key

# A user listed it, the station found it in a folder, or it is a card that waits for an answer.
State = Literal["listed", "found", "unassigned"]

MAX_DEPLOYMENTS = 10_000
DAY, SECOND = timedelta(days=1), timedelta(seconds=1)

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)


@dataclass(frozen=True)
class Deployment:
    """One camera at one site for one period.

    `start`, `end` and the downtime's bounds are ISO 8601, and are a day alone where the time of day
    is not known.
    """

    id: int = 0
    state: State = "listed"
    name: str = ""
    named: bool = False  # by a user, and not after its id
    camera: int = 0  # the number that all of a camera's deployments share
    camera_name: str | None = None
    serial: str | None = None
    model: str | None = None
    site: str | None = None
    folder: str | None = None  # a user has said that all that comes there is this camera's
    found_in: str = ""  # the folder of the card that it was made for
    latitude: float | None = None
    longitude: float | None = None
    timezone: str | None = None
    start: str | None = None
    end: str | None = None
    downtime: tuple[tuple[str, str], ...] = ()
    details: Mapping[str, str] = field(default_factory=dict)  # a sheet's other columns
    suggestion: int | None = None  # the other deployment whose scene it shows
    ran_until: str | None = None  # a user says that it ran up to this day, however quiet it was
    empty_until: str | None = None  # the same, from a card that was read and held nothing

    @property
    def site_name(self) -> str:
        if self.site or self.named:
            return self.site or self.name
        return f"{PurePosixPath(self.found_in).name} ({self.id})"

    @property
    def camera_keys(self) -> set[str]:
        """Its camera's name and serial number, as they are compared."""
        return {heading_key(name) or name for name in (self.camera_name, self.serial) if name}

    @property
    def name_keys(self) -> set[str]:
        """All that a file's name may call it."""
        names = (self.name, self.site) if self.named else ()
        return self.camera_keys | {heading_key(name) or name for name in names if name}

    @property
    def is_unassigned(self) -> bool:
        return self.state == "unassigned"

    @property
    def is_described(self) -> bool:
        """A user has said something of what or where it is."""
        given = self.site, self.start, self.folder, self.latitude
        return self.named or any(each is not None for each in given)

    def covers(self, taken: datetime | None, margin: timedelta = timedelta()) -> bool:
        """An undated image may be from any period."""
        if taken is None:
            return True
        started = not self.start or first_second(self.start) - margin <= taken
        return started and (not self.end or taken <= last_second(self.end) + margin)

    def overlaps(self, other: "Deployment") -> bool:
        """One may start on the day, or at the moment, that the other ends."""
        return not (_ends_by(self.end, other.start) or _ends_by(other.end, self.start))


@dataclass(frozen=True)
class Card:
    """The files that one camera left in one folder together, or that it keeps sending there."""

    id: int
    root: str  # the watched folder
    folder: str
    body: str | None  # make, model and serial number. None while it has only clips.
    model: str = ""
    serial: str = ""


@dataclass(frozen=True)
class Contents:
    """What has come from a deployment, with the times of its dated images."""

    images: int = 0
    first_image: str | None = None
    last_image: str | None = None
    outside_dates: int = 0
    card: Card | None = None  # the latest


@dataclass(frozen=True)
class Clock:
    """The seconds to add to the time of each image that comes, from `since` on the wrong clock."""

    shift: int = 0
    since: str | None = None

    def shift_at(self, shown: datetime | None) -> int:
        return self.shift if shown and shown.isoformat() >= (self.since or "") else 0

    def corrected(self, shown: datetime | None) -> datetime | None:
        return shown and shown + timedelta(seconds=self.shift_at(shown))


def is_day(moment: str) -> bool:
    return "T" not in moment


def first_second(moment: str) -> datetime:
    return datetime.fromisoformat(moment)


def last_second(moment: str) -> datetime:
    return first_second(moment) + (DAY - SECOND) * is_day(moment)


def midpoint(moment: str) -> datetime:
    """A camera is taken to be set out and fetched at noon, as in camtrapR."""
    return first_second(moment) + DAY / 2 * is_day(moment)


def time_zone(name: str) -> tzinfo:
    """From an offset such as -08:00, or a name such as Africa/Nairobi. Raises ValueError."""
    if found := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(offset if found[1] == "+" else -offset)
    try:
        return timezone.utc if name.upper() in ("UTC", "GMT", "Z") else ZoneInfo(name)
    except (KeyError, OSError) as error:
        raise ValueError(name) from error


def _ends_by(end: str | None, start: str | None) -> bool:
    return bool(end and start and first_second(end) <= last_second(start))


def as_moment(taken: datetime) -> float:
    return taken.replace(tzinfo=timezone.utc).timestamp()


def from_moment(moment: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=int(moment))
