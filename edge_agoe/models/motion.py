"""What moves within a burst: it rescores the detector's boxes, and proposes one of its own.

Each of the two scores is a logistic regression. docs/research/detection.md says how it was fitted.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np

from edge_agoe.models.detector import ANOTHER, PRESENT, logit, sigmoid
from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import Box, Detection
from edge_agoe.vision.thumbnails import HEIGHT, WIDTH, patch, similarity

_MOVING = 3.0  # times a frame's usual difference from another
_SAME_THING = 0.6  # the nesting at which a proposal adds nothing to a box
_LEAST_NOISE = 0.005
_BARS = 5, 6  # the rows at the top and bottom, where a camera's clock ticks
# A still box keeps its detector's score to a power, which rises from 1 to this with the motion
# elsewhere in the burst. So an animal that rests is doubted only if something else set the
# camera off, and survives even that if the detector is sure.
_MOST_DOUBT = 4
_SOME_MOTION = 500  # halfway there


class Motion:
    """A frame against other frames of its burst, all as thumbnails."""

    def __init__(self, frame: Floats, others: Floats) -> None:
        self._others = others
        differences = _differences(frame, others)
        self._activity = float(np.maximum(differences - 2 * _MOVING, 0).sum(axis=(1, 2)).max())
        # What differs from most of the others is in this frame. The rest was in one of them.
        self._foreground = _lower_median(differences)
        self._moving = np.maximum(self._foreground - _MOVING, 0)
        self._alike = cache(partial(similarity, frame, others))

    def candidates(
        self, found: Sequence[Detection], found_in_others: Iterable[Sequence[Detection] | None] = ()
    ) -> list[Detection]:
        rescored = [
            each if each.kind == "human" else each._replace(box=self._rescored(each.box))
            for each in found
        ]
        # Against one frame, there is no telling which of the two has the animal.
        proposal = self._proposal() if len(self._others) > 1 else None
        if not proposal or any(
            (raw.box.score >= 0.2 and raw.box.nesting(proposal) >= _SAME_THING)
            or (new.box.score >= PRESENT and new.box.overlap(proposal) >= 0.5)
            for raw, new in zip(found, rescored, strict=True)
        ):
            return rescored
        # Where the detector saw an animal in most of the others, the change is that it has left.
        before = sum(
            any(e.box.score >= ANOTHER and e.box.overlap(proposal) >= 0.3 for e in each or ())
            for each in found_in_others
        )
        has_left = 2 * before > len(self._others)
        return rescored if has_left else [*rescored, Detection(proposal, source="motion")]

    def has_moved(self, box: Box) -> bool:
        """Whether the box looked quite different at some point in the burst."""
        return bool(self._similarity(box).min() < 0.6)

    def _rescored(self, box: Box) -> Box:
        share = patch(self._moving, box).sum() / (self._moving.sum() + 20)
        log_odds = (
            4.3
            + 0.35 * logit(min(box.score, 0.99))
            + 1.1 * math.log(share + 0.02)
            + 0.5 * self._log_change(box)
            + 0.35 * math.log(box.area)
        )
        doubt = 1 + (_MOST_DOUBT - 1) * self._activity / (self._activity + _SOME_MOTION)
        return box.scored(max(sigmoid(log_odds), box.score**doubt))

    def _proposal(self) -> Box | None:
        """The rectangle with the most evidence of motion, where still pixels count against it."""
        evidence = np.log(self._foreground / _MOVING + 1e-3).clip(-0.35, 1.2)
        cells = evidence.reshape(HEIGHT // 2, 2, WIDTH // 2, 2).mean(axis=(1, 3))
        box, mass = _best_rectangle(cells)
        if box is None:
            return None
        return box.scored(sigmoid(-1.65 + 0.85 * math.log1p(mass) + 0.8 * self._log_change(box)))

    def _log_change(self, box: Box) -> float:
        return math.log(1.01 - self._similarity(box).max())

    def _similarity(self, box: Box) -> Floats:
        return self._alike(box.scored(1))  # so that a box that is rescored is still in the cache


def _differences(frame: Floats, others: Floats) -> Floats:
    """From each of the others, in units of its own noise, so that wind and flicker count less."""
    signed = frame - others
    signed -= np.median(signed[:, ::2, ::2], axis=(1, 2), keepdims=True)
    padded = np.pad(np.abs(signed), ((0, 0), (1, 1), (1, 1)), "edge")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    blurred: Floats = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    blurred[:, : _BARS[0]] = blurred[:, -_BARS[1] :] = 0
    blurred /= np.quantile(blurred[:, ::2, ::2], 0.7, axis=(1, 2), keepdims=True) + _LEAST_NOISE
    return blurred


def _lower_median(maps: Floats) -> Floats:
    """Of each pixel, by exchanges between whole maps. numpy would sort each pixel's few in turn."""
    rows, middle = list(maps), (len(maps) - 1) // 2
    for first in range(middle + 1):
        for later in range(first + 1, len(rows)):
            pair = rows[first], rows[later]
            rows[first], rows[later] = np.minimum(*pair), np.maximum(*pair)
    median: Floats = rows[middle]
    return median


def _best_rectangle(cells: Floats) -> tuple[Box | None, float]:
    """The one with the largest sum, by Kadane's algorithm on every band of rows."""
    height, width = cells.shape
    integral = np.pad(cells.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    tops, bottoms = np.triu_indices(height + 1, 1)
    bands = integral[bottoms] - integral[tops]
    sums = bands - np.minimum.accumulate(bands, axis=1)
    band, right = divmod(int(sums.argmax()), width + 1)
    left, top, bottom = int(bands[band, : right + 1].argmin()), tops[band], bottoms[band]
    box = Box.clipped(left / width, top / height, (right - left) / width, (bottom - top) / height)
    return box, float(sums[band, right])
