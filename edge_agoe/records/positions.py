"""Coordinates, as field sheets and rangers write them."""

import re

from edge_agoe.errors import Refusal

_DEGREES = re.compile(
    r"([NSEW]?) ?([+-]?)(\d+(?:\.\d*)?(?:e[+-]\d\d?)?)[°º ]*"
    r"(?:(\d+(?:\.\d*)?)['\u2032\u2019 ]*)?(?:(\d+(?:\.\d*)?)[\"\u2033\u201d' ]*)?([NSEW]?)",
    re.I,
)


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
