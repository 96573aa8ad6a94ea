"""Checking what a user says of a deployment, before it is stored."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import time_zone
from edge_agoe.records.names import as_seen, as_text
from edge_agoe.records.times import require_year

MAX_TEXT = 200

_FLAGS = {
    "name": "--name",
    "site": "--site",
    "camera_name": "--camera",
    "serial": "--serial",
    "model": "--model",
}
_MAX_PATH = 4096


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """By Deployment's field, with its text tidied. None takes a value away."""
    changes = dict(given)
    for name, limit in (("latitude", 90), ("longitude", 180)):
        if not abs(changes.get(name) or 0) <= limit:
            raise Refusal(f"--{name} must be in decimal degrees, from -{limit} to {limit}.")
    for name, flag in _FLAGS.items():
        if changes.get(name) is not None:
            changes[name] = tidy_text(changes[name], flag)
    if folder := changes.get("folder"):
        changes["folder"] = as_text(folder)
        if len(folder) > _MAX_PATH or "\0" in folder:
            raise Refusal(f"--folder must be a path of up to {_MAX_PATH:,} letters.")
    if (zone := changes.get("timezone")) is not None:
        try:
            time_zone(zone)
        except ValueError as error:
            raise Refusal(
                f"--timezone {zone!r} is not known. Give the offset of the camera's clock, such as "
                "-08:00, or a zone such as Africa/Nairobi."
            ) from error
    return changes


def tidy_text(given: str, flag: str) -> str:
    text = " ".join(as_seen(as_text(given)).split())
    if not 0 < len(text) <= MAX_TEXT or any(letter < " " for letter in text):
        raise Refusal(f"{flag} must have from 1 to {MAX_TEXT} letters.")
    return text


def parse_bound(given: str, flag: str) -> str:
    """As ISO 8601. A day alone stays one."""
    moment = parse_moment(given, flag).isoformat()
    return moment if len(given) > 10 else moment[:10]


def parse_moment(given: str, flag: str, *, end: bool = False) -> datetime:
    """A day alone is its first second, or with `end` its last."""
    time_of_day = "23:59:59" if end else "00:00:00"
    try:
        moment = datetime.fromisoformat(given if len(given) > 10 else f"{given}T{time_of_day}")
    except ValueError:
        moment = None
    if not moment or moment.tzinfo:
        raise Refusal(f"{flag} must be like 2026-03-01 or 2026-03-01T14:30, with no time zone.")
    return require_year(moment, given).replace(microsecond=0)
