"""The time and the camera that a cellular service, or a renaming tool, puts in a file's name."""

import re
from collections.abc import Container
from datetime import datetime

from edge_agoe.records.names import heading_key, without_upload_time
from edge_agoe.records.times import clock_time, is_day_first

# Such as 20250801_101500, 2025-08-01 10.15.00 and 01082025101500, perhaps with milliseconds.
_TIME = re.compile(
    r"(?<!\d)(?:(20\d\d)[-_.]?([01]\d)[-_.]?(\d\d)|(\d\d)[-_.]?(\d\d)[-_.]?(20\d\d))"
    r"(?:[-_ T]{0,3}| at )(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d)(?:\d{3})?)?(?!\d)( ?[AP]M\b)?",
    re.ASCII | re.I,
)
_IMEI = re.compile(r"(?<![^\W_])(?:01|35|86|99)\d{13}(?![^\W_])", re.ASCII)
# Whether a service puts the day first, by the look of its names.
_ORDERS = {
    re.compile(r"\d{15}-\d{14}-\d+-SY"): True,  # Swift Enduro
    re.compile(r"\d{15}-\d+-\d+-\d{14}-"): False,  # Tactacam Reveal
}
# Before a time: camtrapR's station and camera, or a word with a short number, which is no counter.
_CAMERA = re.compile(
    r"(.+)__|((?:cam|site|station)[a-z]*[-_ ]?\d+"
    r"|(?!img|pict|vid|dsc)(?:[a-z]+\d\d?[-_ ]?)+?)[-_ ]+",
    re.I,
)


def written_time(name: str) -> str:
    """As a sheet would have it, or else empty. A date and a counter look like a time in minutes."""
    for found in _TIME.finditer(_own(name)):
        day = "-".join(filter(None, found.groups()[:6]))
        text = f"{day} {found[7]}:{found[8]}:{found[9] or '00'}{found[10] or ''}"
        is_counter = not found[9] and re.search(r"\D\d{4}$", found[0])
        if not is_counter and clock_time(text, day_first=True):
            return text
    return ""


def time_in_name(name: str, day_first: bool | None = None) -> datetime | None:
    known = next((order for look, order in _ORDERS.items() if look.match(name)), day_first)
    return clock_time(written_time(name), known)


def order_of(names: list[str]) -> bool | None:
    """Whether these names put the day first, if they show it."""
    return is_day_first(map(written_time, names))


def camera_in_name(name: str, listed: Container[str]) -> str:
    """`listed` has the keys of the names that a user has given to cameras and their places."""
    name = _own(name)
    if imei := _IMEI.search(name):
        return imei[0]
    starts = [name[: gap.start()] for gap in re.finditer(r"[-_ ]+", name)]
    for start in reversed(starts):
        if heading_key(start) in listed and not heading_key(start).isdigit():
            return start
    time = _TIME.search(name)
    found = time and written_time(name) and _CAMERA.fullmatch(name[: time.start()][:60])
    return (found[1] or found[2]) if found else ""


def _own(name: str) -> str:
    """Without Agouti's prefix. What comes before only a small number is a camera's own time."""
    is_uploaded = without_upload_time(name) and not re.fullmatch(r"\d{14}-\d{1,3}\.\w+", name)
    return name[15:] if is_uploaded else name
