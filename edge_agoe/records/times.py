"""Dates and times, as photos, clips, files' names and sheets have them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo

from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import time_zone

# A clock that was never set is wrong, and can be shifted. A date outside these is damage.
YEARS = range(1900, 2200)

_TIME = re.compile(
    r"(?:^|[T_]|,? +|(?<=^\d{4}\D\d\d\D\d\d)\D?)(\d\d?)[:h.-] ?(\d\d?)"
    r"(?:[:m.-] ?(\d\d?)(?:[.,]\d+)?)? ?([ap]m)? ?(Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?)?$",
    re.I,
)
_SPELLINGS = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", ""),
    (r"^([a-z]{3} +\d\d?) +([\d:]+) +(\d{4})$", r"\1 \3 \2"),  # as C writes it
    (r"^(\d{4})(\d\d)(\d\d)[T_ ]?(\d\d)(\d\d)(\d\d)?\b", r"\1-\2-\3 \4:\5:\6"),
    (r":$", ""),
    (r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3"),
)
_EITHER_ORDER = re.compile(r"(\d\d?)([/.:-])(\d\d?)\2(\d{4}|\d\d)\b")
_CLEAR = "%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"
_EXCEL_DAY_0 = datetime(1899, 12, 30)


def is_day_first(texts: Iterable[str]) -> bool | None:
    """What some dates show of their order. Only a day comes before a dot."""
    orders = set()
    for found in filter(None, map(_EITHER_ORDER.match, texts)):
        orders |= {True} if int(found[1]) > 12 or found[2] == "." else set()
        orders |= {False} if int(found[3]) > 12 else set()
    return orders.pop() if len(orders) == 1 else None


def parse_date(text: str, day_first: bool | None) -> tuple[str, tzinfo | None]:
    """As ISO 8601, a day alone if it has no time, and with its zone if it states one."""
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # as Excel counts days
        moment = _EXCEL_DAY_0 + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
        return moment.isoformat().removesuffix("T00:00:00"), None
    plain = text[:100]
    for spelling, usual in _SPELLINGS:
        plain = re.sub(spelling, usual, plain, flags=re.I)
    with suppress(ValueError):
        return require_year(_day(plain, day_first), text).date().isoformat(), None
    with suppress(ValueError):
        if clock := _TIME.search(plain, 6):
            day = require_year(_day(plain[: clock.start()], day_first), text)
            zone = time_zone(clock[5].upper().replace("GMT", "UTC")) if clock[5] else None
            return datetime.combine(day, _time(clock)).isoformat(), zone
    raise Refusal(f"{text[:40]!r} is not a date. Write it like 2026-03-01 or 2026-03-01 14:30.")


def require_year(moment: datetime, given: str) -> datetime:
    if moment.year not in YEARS:
        raise Refusal(
            f"{given[:40]!r} is in the year {moment.year}. Give one from {YEARS[0]} to {YEARS[-1]}."
        )
    return moment


def clock_time(text: str, day_first: bool | None = None) -> datetime | None:
    """What a camera's clock showed, whatever zone it names. None unless that is clear."""
    with suppress(Refusal):
        order = is_day_first([text := text.strip()])
        iso, _ = parse_date(text, day_first if order is None else order)
        if "T" in iso:
            return datetime.fromisoformat(iso)
    return None


def _day(text: str, day_first: bool | None) -> datetime:
    if found := _EITHER_ORDER.fullmatch(text):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        if day_first is None and first != second:
            raise Refusal(
                f"{text!r} may have its day or its month first. Give --day-first or --month-first."
            )
        month, day = (second, first) if day_first else (first, second)
        return datetime(year + 2000 * (len(found[4]) == 2), month, day)
    words = re.sub(r"[-/.:, ]+", " ", text).strip()
    for pattern in _CLEAR:
        with suppress(ValueError):
            return datetime.strptime(words, pattern)
    raise ValueError(text)


def _time(clock: re.Match[str]) -> time:
    hour, half = int(clock[1]), (clock[4] or "").lower()
    hour = hour % 12 + 12 * (half == "pm") if half else hour
    return time(hour, int(clock[2]), int(clock[3] or 0))
