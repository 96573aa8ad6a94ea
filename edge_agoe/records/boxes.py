"""Boxes, in shares of the upright frame from its top left, and what a detector says of one."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

Kind = Literal["animal", "human", "vehicle"]
KINDS: tuple[Kind, ...] = "animal", "human", "vehicle"  # in MegaDetector's order

MOST_BOXES = 100  # in one frame

_DIGITS = 4


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    score: float = 1.0

    @classmethod
    def clipped(
        cls, x: float, y: float, width: float, height: float, score: float = 1.0
    ) -> "Box | None":
        """The part inside the frame, rounded as it is stored. None if there is no such part."""
        edges = x, y, x + width, y + height
        left, top, right, bottom = (round(min(max(float(at), 0), 1), _DIGITS) for at in edges)
        if not (left < right and top < bottom):  # which is so of NaN too
            return None
        return cls(left, top, round(right - left, _DIGITS), round(bottom - top, _DIGITS), score)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def is_whole(self) -> bool:
        return self[:4] == WHOLE[:4]

    def edges(self, width: float, height: float) -> tuple[float, float, float, float]:
        """Left, top, right and bottom, in a picture of that size."""
        right, bottom = min(self.x + self.width, 1), min(self.y + self.height, 1)
        return self.x * width, self.y * height, right * width, bottom * height

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self._shared(other)
        return shared / (self.area + other.area - shared)

    def nesting(self, other: "Box") -> float:
        """The share of the smaller box that lies inside the larger."""
        return self._shared(other) / min(self.area, other.area)

    def scored(self, score: float) -> "Box":
        return self._replace(score=round(float(score), _DIGITS))

    def _shared(self, other: "Box") -> float:
        width = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        height = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return max(width, 0) * max(height, 0)


WHOLE = Box(0, 0, 1, 1)


class Detection(NamedTuple):
    box: Box
    kind: Kind = "animal"
    source: Literal["detector", "motion", "ranger", "machine"] = "detector"


def as_boxes(stored: Iterable[Iterable[float]]) -> tuple[Box, ...]:
    """From the lists that JSON makes of them, like the next."""
    return tuple(Box(*box) for box in stored)


def as_detections(stored: Iterable[Iterable[Any]]) -> list[Detection]:
    return [Detection(Box(*box), *rest) for box, *rest in stored]
