"""A map of sites that needs no tiles, with each name where it covers no other."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

WIDTH, HEIGHT = 440, 300

_MARGIN = 50
_METRES_A_DEGREE = 111_195
_LEAST_METRES = 200  # across the map, so that one site has one too
_LONGEST_NAME = 17
_LETTER, _LINE = 8, 17  # room for a letter at 11 pixels
_FURTHEST_LINES = 4
_MOST_NAMES = 100


class Place(NamedTuple):
    name: str
    latitude: float
    longitude: float
    weight: float  # which its circle's area grows with


class Label(NamedTuple):
    text: str
    x: float  # of its middle
    y: float

    def covers(self, other: "Label") -> bool:
        reach = _LETTER * (len(self.text) + len(other.text)) / 2
        return abs(self.x - other.x) < reach and abs(self.y - other.y) < _LINE

    def hides(self, x: float, y: float, radius: float) -> bool:
        reach = _LETTER * len(self.text) / 2 + radius
        return abs(self.x - x) < reach and abs(self.y - y) < _LINE / 2 + radius


_SCALE = Label("100 km", 36, HEIGHT - 18)


@dataclass(frozen=True)
class Map:
    points: list[tuple[Place, float, float, float, Label | None]]  # x, y and radius
    scale: tuple[float, str]  # a bar's length, and what it stands for


def draw_map(places: Sequence[Place]) -> Map | None:
    """North is up. Where there is no room for every name, the smallest circles go without."""
    if not places:
        return None
    places = sorted(places, key=lambda each: -each.weight)
    squeeze = math.cos(math.radians(sum(each.latitude for each in places) / len(places)))
    easts = ((each.longitude - places[0].longitude + 180) % 360 - 180 for each in places)
    xs = [east * squeeze * _METRES_A_DEGREE for east in easts]
    ys = [-each.latitude * _METRES_A_DEGREE for each in places]
    zoom = min(
        (side - 2 * _MARGIN) / max(max(metres) - min(metres), _LEAST_METRES)
        for side, metres in ((WIDTH, xs), (HEIGHT, ys))
    )
    middle = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
    circles = [
        (
            WIDTH / 2 + zoom * (east - middle[0]),
            HEIGHT / 2 + zoom * (south - middle[1]),
            3 + 9 * math.sqrt(place.weight / (places[0].weight or 1)),
        )
        for place, east, south in zip(places, xs, ys, strict=True)
    ]
    taken, named = [_SCALE], circles[:_MOST_NAMES]
    points: list[tuple[Place, float, float, float, Label | None]] = []
    for number, (place, circle) in enumerate(zip(places, circles, strict=True)):
        near = _labels(place.name, *circle) if number < _MOST_NAMES else ()
        free = (each for each in near if not any(map(each.covers, taken)))
        if label := min(free, key=lambda each: any(each.hides(*c) for c in named), default=None):
            taken.append(label)
        points.append((place, *circle, label))
    longest = WIDTH / 4 / zoom
    unit = 10 ** math.floor(math.log10(longest))
    metres = max(step * unit for step in (1, 2, 5) if step * unit <= longest)
    length = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres} m"
    return Map(points, (metres * zoom, length))


def _labels(name: str, x: float, y: float, radius: float) -> Iterator[Label]:
    """Above and below its circle, the nearest first, and clear of the edges."""
    text = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    half = _LETTER * len(text) / 2
    for line in range(_FURTHEST_LINES):
        for side in (-1, 1):
            middle = y + side * (radius + (_LINE + 1) * (line + 0.5))
            if _LINE / 2 < middle < HEIGHT - _LINE:
                yield Label(text, min(max(x, half), WIDTH - half), middle)
