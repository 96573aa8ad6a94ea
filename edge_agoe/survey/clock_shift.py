"""Correcting the times of a camera whose clock was wrong."""

import re
from collections.abc import Sequence

from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import Clock
from edge_agoe.store import Store
from edge_agoe.survey.descriptions import parse_moment
from edge_agoe.survey.editing import editing
from edge_agoe.tables.lookup import find_by_camera

_SHIFT = re.compile(r"([+-]?)(?:(\d{1,5})d)?(?:(\d{1,5})h)?(?:(\d{1,6})m)?(?:(\d{1,8})s)?")
_UNIT_SECONDS = 86400, 3600, 60, 1


def parse_shift(by: str | None, shown: str | None, actual: str | None) -> int:
    """In seconds, from an amount or from one moment as the camera and a good clock had it."""
    if shown and actual and by is None:
        right, wrong = parse_moment(actual, "--actual"), parse_moment(shown, "--shown")
        return int((right - wrong).total_seconds())
    if by is None or shown or actual:
        raise Refusal("Give either --by, or both --shown and --actual.")
    found = _SHIFT.fullmatch("0s" if by == "0" else "".join(by.lower().split()))
    if not found or not any(found.groups()[1:]):
        raise Refusal(f"--by must be like 1h, -2d12h or 90s, or 0 to undo, and not {by[:40]!r}.")
    sign, *amounts = found.groups("0")
    seconds = sum(int(n) * unit for n, unit in zip(amounts, _UNIT_SECONDS, strict=True))
    return -seconds if sign == "-" else seconds


def shift_clocks(
    store: Store,
    cameras: Sequence[str],
    seconds: int,
    since: str | None = None,
    until: str | None = None,
    *,
    ongoing: bool = False,
) -> int:
    """Returns how many images. The shift counts from what their files say, as do the bounds."""
    if ongoing and until:
        raise Refusal("--ongoing is for a clock that is still wrong. Leave out --until.")
    first = parse_moment(since, "--since").isoformat() if since else None
    last = parse_moment(until, "--until", end=True).isoformat() if until else None
    count = 0
    with editing(store, "place the images whose times were shifted") as edit:
        for each in find_by_camera(edit.deployments, cameras):
            count += store.clocks.shift_times(each.id, seconds, first, last)
            store.events.regroup(each.id)
            if not until:
                store.clocks.set(each.camera, Clock(seconds, first) if ongoing else Clock())
        if not (count or ongoing):
            raise Refusal(
                "No image with a capture time fits. --since and --until go by the wrong clock."
            )
    return count
