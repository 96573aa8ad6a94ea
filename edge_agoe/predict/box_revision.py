"""From a detector's boxes to the frame's, by what the camera's other frames and labels show.

The result depends on which frames and labels there are, and not on the order in which they came.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, islice

import numpy as np

from edge_agoe.models.detector import FAINT, select, with_people
from edge_agoe.models.motion import Motion
from edge_agoe.online.ridge import Floats
from edge_agoe.progress import in_batches
from edge_agoe.records.boxes import WHOLE, Box, Detection
from edge_agoe.records.kinds import EMPTY
from edge_agoe.store import Store
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.detections import FalseAlarm, FrameBoxes
from edge_agoe.vision.scenery import SAME_PLACE, SAME_VIEW, Reference, Scenery
from edge_agoe.vision.thumbnails import is_night, similarity, thumbnail

# A frame is compared with the nearest of its burst, and with some that are spread over the rest.
_NEAREST, _SPREAD, _REACH = 3, 5, 40
# It is also compared with other events, at least these seconds away. Whole days have its light.
_GAPS = 0, 0, 3600, 6 * 3600, 86400, 2 * 86400, 4 * 86400, 8 * 86400
_FALSE_ALARMS = 8
_FAINT_AT_NIGHT = 3  # candidates, for where the better ones are scenery
_CACHED_THUMBNAILS = 96
_TO_A_TRANSACTION = 16


@dataclass(frozen=True)
class _Inputs:
    """All that a frame's boxes are derived from, besides the pixels of these frames."""

    found: Sequence[Detection]
    burst: dict[int, list[Detection] | None]  # with what the detector found in each
    references: list[Reference]


class BoxReviser:
    """A frame that is marked stale costs little, unless its inputs have really changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thumbnail_of = lru_cache(_CACHED_THUMBNAILS)(thumbnail)
        self._false_alarms = lru_cache(4)(self._read_false_alarms)

    def step(self) -> int:
        """Do a little of what is due, and return how much."""
        stale = self._store.detections.stale
        return self._mark_neighbours() or self.revise(stale(_TO_A_TRANSACTION))

    def finish(self, images: Sequence[int] | None = None) -> None:
        """For these images' events and for the heads' examples, or else for the whole archive."""
        table = self._store.detections
        while table.stale(1):
            while self._mark_neighbours():
                pass
            due = table.stale() if images is None else table.stale_for(images)
            if not due:
                return
            for few in in_batches(due, _TO_A_TRANSACTION, "Compared"):
                self.revise(few)

    def revise(self, images: Sequence[int]) -> int:
        store, around = self._store, dict[int, list[Reference]]()
        if not images:
            return 0
        with store.transaction():
            for image in images:
                before, inputs = store.detections.of(image), self._inputs(image, around)
                digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
                after = before if digest == before.inputs else self._compare(image, inputs, before)
                store.detections.keep(image, FrameBoxes(after.kept, after.scenery, digest))
                if (after.kept, after.candidates) != (before.kept, before.candidates):
                    self._note_change(image, before, after)
        return len(images)

    def _note_change(self, image: int, before: FrameBoxes, after: FrameBoxes) -> None:
        store, label = self._store, self._store.labels.current(image)
        if store.copies.has(image):  # or else no crop could be made again
            store.crops.keep_only(image, [*label.all_boxes, *after.candidates])
        if after.kept != before.kept:
            store.second_look.mark_due(image)
            store.predictions.outdate(image)
            if label.species:
                store.heads.advance()
        if label.species and after.candidates[:1] != before.candidates[:1]:
            store.detections.mark_new(image)

    def _mark_neighbours(self) -> int:
        """Mark the frames that may now be compared with a new frame, or with a new label."""
        store, table = self._store, self._store.detections
        if not (events := table.new_events(8 * _TO_A_TRANSACTION)):
            return 0
        with store.transaction():
            alarmed = set()
            for event in table.new_events(8 * _TO_A_TRANSACTION):
                deployment, start, end = span = store.events.span(event)
                if table.has_new_false_alarm(event):
                    alarmed.add(deployment)
                table.mark_event(event)
                # A search for references that has begun this near may pass on to this event.
                near = store.events.around(span, [0] * len(_GAPS)).values()
                earlier, later = [t for t in near if t < start], [t for t in near if t > end]
                first = min(earlier) if len(earlier) == len(_GAPS) else -np.inf
                last = max(later) if len(later) == len(_GAPS) else np.inf
                for gap in set(_GAPS):
                    table.mark_between(deployment, first - gap, end - gap + 1)
                    table.mark_between(deployment, start + gap - 1, last + gap)
            for deployment in alarmed:
                table.mark_deployment(deployment)
        return len(events)

    def _inputs(self, image: int, around: dict[int, list[Reference]]) -> _Inputs | None:
        """`around` keeps each event's references for its other frames."""
        store, table = self._store, self._store.detections
        if (found := table.found(image)) is None:
            return None
        event, moment = store.images.event_of(image), store.images.moment_of(image)
        if event not in around:
            frames = store.events.around(store.events.span(event), _GAPS)
            around[event] = [self._reference(*each) for each in frames.items()]
        references = [
            *(around[event] if store.images.is_dated(image) else ()),
            *(Reference(other, empty=True) for other in self._alarms(image, event, moment, found)),
        ]
        if (own := self._reference(image, None)).animals:
            references.append(own)
        burst = {other: table.found(other) for other in self._burst(image)}
        return _Inputs(with_people(found, table.checked(image)), burst, references)

    def _compare(self, image: int, inputs: _Inputs | None, before: FrameBoxes) -> FrameBoxes:
        if inputs is None:
            return FrameBoxes(None, ())
        if (frame := self._thumbnail(image)) is None:
            return before
        motion, candidates, others = None, inputs.found, self._thumbnails(list(inputs.burst))
        if others and not self._store.images.is_dated(image):  # any files may be copied together
            alike = similarity(frame, np.array(list(others.values())), WHOLE)
            others = dict(compress(others.items(), alike >= SAME_VIEW))
        if others:
            motion = Motion(frame, np.array(list(others.values())))
            candidates = motion.candidates(inputs.found, [inputs.burst[each] for each in others])
        alone = bool(candidates) and len(others) < 2 and is_night(self._picture(image))
        faint = [each for each in candidates if each.box.score < FAINT] if alone else []
        candidates = [each for each in candidates if each.box.score >= FAINT]
        candidates += faint[:_FAINT_AT_NIGHT]
        others = self._thumbnails([each.image for each in inputs.references] if candidates else [])
        if not others:
            return FrameBoxes(select(candidates, alone_at_night=alone), ())
        references = [each for each in inputs.references if each.image in others]
        scenery = Scenery(frame, self._store.images.moment_of(image), references, others)
        scores = {each.box[:4]: each.box.score for each in inputs.found}
        dropped = tuple(
            box
            for box, *_ in candidates
            if scenery.holds(
                box.scored(scores.get(box[:4], 0)), moved=bool(motion and motion.has_moved(box))
            )
        )
        rest = [each for each in candidates if each.box not in dropped]
        if alone and not rest and not any(each.empty for each in references):
            rest = [Detection(WHOLE.scored(0))]  # a rock says nothing of the rest of the frame
        return FrameBoxes(select(rest, alone_at_night=alone), dropped)

    def _burst(self, image: int) -> list[int]:
        frames = self._store.events.burst(image, _REACH)
        if len(frames) <= _NEAREST + _SPREAD:
            return frames
        places = np.linspace(_NEAREST, len(frames) - 1, _SPREAD).round().astype(int)
        return [*frames[:_NEAREST], *(frames[place] for place in places)]

    def _reference(self, image: int, moment: float | None) -> Reference:
        label = self._store.labels.current(image)
        said, boxes = frozenset() if label.machine else label.species, label.all_boxes
        if said - {EMPTY} and not label.boxes:
            boxes = self._store.detections.of(image).candidates[:1]
        return Reference(image, moment, said == {EMPTY}, boxes)

    def _alarms(
        self, image: int, event: int, moment: float, found: Sequence[Detection]
    ) -> list[int]:
        """The nearest in time of the frames that are called empty and have a box like its own."""
        store = self._store
        alarms, rows = self._false_alarms(store.deployments.of_image(image), store.heads.version())
        is_like = np.zeros(len(alarms), bool)
        for box in (each.box for each in found if alarms and each.box.score >= FAINT):
            is_like |= _overlaps(box, rows) >= SAME_PLACE
        like = [alarms[row] for row in np.flatnonzero(is_like) if alarms[row].event != event]
        like.sort(key=lambda each: abs(each.moment - moment))
        return list(islice(dict.fromkeys(each.image for each in like), _FALSE_ALARMS))

    def _read_false_alarms(self, deployment: int, _: int) -> tuple[list[FalseAlarm], Floats]:
        """The second argument is the heads' version, which every label raises."""
        alarms = self._store.detections.false_alarms(deployment)
        return alarms, np.array([each.box.edges(1, 1) for each in alarms])

    def _thumbnails(self, images: Sequence[int]) -> dict[int, Floats]:
        return {image: each for image in images if (each := self._thumbnail(image)) is not None}

    def _picture(self, image: int) -> bytes:
        return self._store.copies.thumbnail(image) or self._store.copies.of(image)

    def _thumbnail(self, image: int) -> Floats | None:
        try:
            return self._thumbnail_of(self._picture(image))
        except (LostCopy, OSError):  # a copy from before format 5 has no checksum
            return None


def _overlaps(box: Box, edges: Floats) -> Floats:
    """`Box.overlap`, with each row of edges."""
    own = np.array(box.edges(1, 1))
    sides = np.minimum(own[2:], edges[:, 2:]) - np.maximum(own[:2], edges[:, :2])
    shared = sides.clip(min=0).prod(axis=1)
    overlaps: Floats = shared / (box.area + (edges[:, 2:] - edges[:, :2]).prod(axis=1) - shared)
    return overlaps
