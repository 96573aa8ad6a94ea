"""Dates and coordinates, as field sheets have them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo

from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import time_zone

_YEARS = range(1900, 2200)

_TIME = re.compile(
    r"(?:^|T|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(Z|UTC|[+-]\d\d:?(?:\d\d)?)?$",
    re.I,
)
_EITHER_ORDER = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)\b")
_CLEAR = "%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"
_EXCEL_DAY_0 = datetime(1899, 12, 30)
_DEGREES = re.compile(
    r"([NSEW]?) ?([+-]?)(\d+(?:\.\d*)?(?:e[+-]\d\d?)?)[°º ]*"
    r"(?:(\d+(?:\.\d*)?)['\u2032\u2019 ]*)?(?:(\d+(?:\.\d*)?)[\"\u2033\u201d' ]*)?([NSEW]?)",
    re.I,
)


def is_day_first(texts: Iterable[str]) -> bool | None:
    """What a sheet's dates show of their order. Only a day comes before a dot."""
    orders = set()
    for found in filter(None, map(_EITHER_ORDER.match, texts)):
        orders |= {True} if int(found[1]) > 12 or found[2] == "." else set()
        orders |= {False} if int(found[3]) > 12 else set()
    return orders.pop() if len(orders) == 1 else None


def parse_date(text: str, day_first: bool | None) -> tuple[str, tzinfo | None]:
    """As ISO 8601, a day alone if it has no time, and with its zone if it states one."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # as Excel counts days
            seconds = round(float(text.replace(",", ".")) * 86400)
            moment = _EXCEL_DAY_0 + timedelta(seconds=seconds)
            return moment.isoformat().removesuffix("T00:00:00"), None
        clock = _TIME.search(text)
        day = _day(text[: clock.start()] if clock else text, day_first)
        if day.year in _YEARS:
            if not clock:
                return day.date().isoformat(), None
            moment = datetime.combine(day, _time(clock))
            return moment.isoformat(), time_zone(clock[5]) if clock[5] else None
    raise Refusal(f"{text[:40]!r} is not a date. Write it like 2026-03-01 or 2026-03-01 14:30.")


def parse_degrees(text: str, limit: int) -> float:
    """Decimal, or with minutes and seconds."""
    if found := _DEGREES.fullmatch(text.replace(",", ".").replace("\u2212", "-")):
        degrees, minutes, seconds = (float(part or 0) for part in found.group(3, 4, 5))
        value = round(degrees + minutes / 60 + seconds / 3600, 8)
        side, sides = (found[1] + found[6]).upper(), "NS" if limit == 90 else "EW"
        if value <= limit and max(minutes, seconds) < 60 and side in ("", *sides):
            return -value if found[2] == "-" or side in ("S", "W") else value
    name = "latitude" if limit == 90 else "longitude"
    raise Refusal(f"{text[:40]!r} is not a {name}. Give degrees, from -{limit} to {limit}.")


def _day(text: str, day_first: bool | None) -> datetime:
    if found := _EITHER_ORDER.fullmatch(text):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        if day_first is None and first != second:
            raise Refusal(
                f"{text!r} may have its day or its month first. Give --day-first or --month-first."
            )
        month, day = (second, first) if day_first else (first, second)
        return datetime(year + 2000 * (year < 100), month, day)
    words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", re.sub(r"[-/.:, ]+", " ", text).strip())
    for pattern in _CLEAR:
        with suppress(ValueError):
            return datetime.strptime(words, pattern)
    raise ValueError(text)


def _time(clock: re.Match[str]) -> time:
    hour, half = int(clock[1]), (clock[4] or "").lower()
    hour = hour % 12 + 12 * (half == "pm") if half else hour
    return time(hour, int(clock[2]), int(clock[3] or 0))
