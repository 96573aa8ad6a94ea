"""What the program needs of a detector, and how its boxes become a frame's."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import Protocol

from edge_agoe.records.boxes import MOST_BOXES, WHOLE, Box, Detection
from edge_agoe.records.kinds import ANIMAL

log = logging.getLogger(__name__)

# From this score up, a frame's best box is an animal. A further box counts from the second.
PRESENT, ANOTHER = 0.3, 0.5
FAINT = 0.05  # a best box below this is not even worth a crop
# DETR's scores for what is really there are mostly over 0.9, and its mistakes under 0.7. From the
# second score up, it checks the event's other frames.
SURE_CHECK, SUSPECT = 0.8, 0.5

_PART_OF = 0.7  # the nesting at which a box is a part of another's animal


class Detector(Protocol):
    """Any number of threads may use one."""

    side: int  # the longest side of a picture that it can use

    def detect(self, jpeg: bytes) -> Sequence[Detection]: ...


def detect(detector: Detector, jpeg: bytes) -> Sequence[Detection] | None:
    """None if the detector fails, which costs the frame its boxes and nothing more."""
    try:
        return detector.detect(jpeg)
    except Exception as error:  # noqa: BLE001  ONNX Runtime's errors have no common base
        log.warning("The detector failed on a frame, which gets no boxes: %s", error)
        return None


def select(candidates: Iterable[Detection], *, alone_at_night: bool = False) -> list[Detection]:
    """The best one, however weak, and each other that is surely a separate animal.

    The detector misses a quarter of the animals at night, and sun and warm wind no longer set a
    camera off. So without two other frames to show what moved, a weak box is as likely right as
    wrong.
    """
    kept: list[Detection] = []
    for each in sorted(candidates, key=lambda each: -each.box.score):
        if alone_at_night and not kept and each.box.score < PRESENT:
            kept.append(Detection(each.box.scored(PRESENT), source=each.source))
            continue
        # A person is kept on the lower score, and beside anything, so that they can be hidden.
        least = FAINT if not kept else PRESENT if each.kind == "human" else ANOTHER
        alike = (other.box for other in kept if other.kind == each.kind)
        if each.box.score >= least and all(each.box.nesting(box) < _PART_OF for box in alike):
            kept.append(each)
    return kept[:MOST_BOXES]


def with_people(found: Sequence[Detection], checked: Sequence[Detection]) -> list[Detection]:
    """The people detector's people and vehicles, in place of the boxes that are parts of them.

    Its animals only keep a dog from being taken for a part of the truck behind it.
    """
    checked = [each for each in checked if each.box.score >= SURE_CHECK]

    def is_part(box: Box) -> bool:
        around = [each for each in checked if box.nesting(each.box) >= _PART_OF]
        return bool(around) and max(around, key=lambda e: box.overlap(e.box)).kind != ANIMAL

    people = [each for each in checked if each.kind != ANIMAL]
    return [*people, *(each for each in found if not is_part(each.box))]


def best_box(detections: Sequence[Detection] | None) -> Box:
    """The box whose crop the head reads beside the frame.

    For a frame that no detector has seen, it is the whole frame, and its score says nothing.
    """
    if detections is None:
        return WHOLE.scored(PRESENT)
    return detections[0].box if detections else WHOLE.scored(0)


def presence(box: Box) -> float:
    """The log odds that a frame with this best box shows anything."""
    return logit(min(max(box.score, FAINT), 1 - FAINT)) - logit(PRESENT)


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def is_sure(box: Box) -> bool:
    """Whether its crop can stand for the frame's animal."""
    return not box.is_whole and box.score > PRESENT
