"""Whether a box is scenery: in the same place, with the same look, in a camera's other events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import Box
from edge_agoe.vision.thumbnails import similarity, similarity_around

SAME_PLACE = 0.5  # as an overlap
SAME_LOOK, OTHER_LOOK, SAME_VIEW = 0.85, 0.5, 0.7  # as similarities

_EVENTS = 2  # besides the box's own
_SURE = 0.7
# How long a thing must have stayed. It may be an animal at rest if the detector is sure of it, or
# if it was seen to arrive.
_HOUR, _DAY = 3600, 86400


@dataclass(frozen=True)
class Reference:
    """A frame of another event."""

    image: int
    moment: float | None = None  # None if it is not chosen for its time
    empty: bool = False  # a ranger said so
    animals: Sequence[Box] = ()  # where its label has them


class Scenery:
    def __init__(
        self,
        frame: Floats,
        moment: float,
        references: Sequence[Reference],
        thumbnails: Mapping[int, Floats],
    ) -> None:
        self._frame, self._moment, self._references = frame, moment, references
        self._others = np.array([thumbnails[each.image] for each in references])

    def holds(self, box: Box, *, moved: bool) -> bool:
        """`box` has the detector's own score. `moved` is within its burst."""
        alike = similarity(self._frame, self._others, box)
        matches = list(compress(self._references, alike >= SAME_LOOK))
        if any(each.empty for each in matches):
            return True
        if any(box.overlap(animal) >= SAME_PLACE for each in matches for animal in each.animals):
            return False
        present = self._times(matches)
        if len(present) < _EVENTS or (moved and box.score >= _SURE):
            return False
        first, last = min(0, *present), max(0, *present)
        same_view = similarity_around(self._frame, self._others, box) >= SAME_VIEW
        absent = self._times(list(compress(self._references, same_view & (alike < OTHER_LOOK))))
        # An animal that returns to one spot is away in between. One may also pass before a rock.
        if 4 * sum(first < seconds < last for seconds in absent) > len(present):
            return False
        return last - first >= (_DAY if absent or box.score >= _SURE else _HOUR)

    def _times(self, references: Sequence[Reference]) -> list[float]:
        return [each.moment - self._moment for each in references if each.moment is not None]
