"""From a detector's boxes to the frame's, by what the camera's other frames and labels show."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from edge_agoe.models.detector import FAINT, select, with_people
from edge_agoe.models.motion import Motion
from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import WHOLE, Box, Detection
from edge_agoe.records.kinds import EMPTY
from edge_agoe.store import Store
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.detections import FrameBoxes
from edge_agoe.vision.scenery import SAME_PLACE, SAME_VIEW, Reference, Scenery
from edge_agoe.vision.thumbnails import similarity, thumbnail

# A frame is compared with the nearest of its burst, and with some that are spread over the rest.
_NEAREST, _SPREAD, _REACH = 3, 5, 40
# It is also compared with other events, at least these seconds away. Whole days have its light.
_GAPS = 0, 0, 3600, 6 * 3600, 86400, 2 * 86400, 4 * 86400, 8 * 86400
_FALSE_ALARMS = 8
_CACHED_THUMBNAILS = 96
_REVISED_AT_ONCE = 8


class BoxReviser:
    """It keeps no model of its own, only comparisons, so an undone label reaches it too."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._of_copy = lru_cache(_CACHED_THUMBNAILS)(thumbnail)

    def add(self, image: int, detector: str, found: Sequence[Detection] | None) -> None:
        """Inside a transaction. Only the frames that came earlier have a say in its first boxes."""
        store = self._store
        store.detections.put(image, detector, found)
        burst = self._burst(image, image)
        self._settle(store.detections.of(image), burst, until=image)
        store.detections.mark_stale(burst)

    def revise(self, image: int, *, relabelled: bool = False, refit: bool = True) -> None:
        """Inside a transaction. Compare it again, with all that has come since.

        Without `refit`, it is for the caller to say that the head's examples have changed.
        """
        store = self._store
        before, burst = store.detections.of(image), self._burst(image, None)
        after = self._settle(before, burst, until=None, relabelled=relabelled)
        if after != before.kept:
            label = store.labels.current(image)
            store.crops.keep_only(image, [*label.all_boxes, *(each.box for each in after or ())])
            store.predictions.outdate(image)
            if refit and label.species:
                store.heads.advance(label.species)

    def revise_some(self) -> int:
        """Compare a few frames' boxes with the frames and labels that came later."""
        if not self._store.detections.stale(1):
            return 0
        with self._store.transaction():
            stale = self._store.detections.stale(_REVISED_AT_ONCE)
            for image, relabelled in stale.items():
                self.revise(image, relabelled=relabelled)
        return len(stale)

    def _settle(
        self,
        before: FrameBoxes,
        burst: Sequence[int],
        until: int | None,
        *,
        relabelled: bool = False,
    ) -> Sequence[Detection] | None:
        table, image = self._store.detections, before.image
        found, frame = table.found(image), self._thumbnail(image)
        after = before if frame is None else FrameBoxes(image, None, [])
        if found is not None and frame is not None:
            found = with_people(found, table.checked(image))
            after = self._compare(image, frame, found, burst, until)
        table.keep(after)
        changed = {box[:4] for box in before.scenery} ^ {box[:4] for box in after.scenery}
        if relabelled:
            changed |= {box[:4] for box in _all_boxes(after)}
        if changed:
            self._spread(after, [Box(*edges) for edges in changed], relabelled=relabelled)
        return after.kept

    def _compare(
        self,
        image: int,
        frame: Floats,
        found: Sequence[Detection],
        burst: Sequence[int],
        until: int | None,
    ) -> FrameBoxes:
        store, motion, candidates = self._store, None, found
        others = {other: small for other in burst if (small := self._thumbnail(other)) is not None}
        if others and not store.images.is_dated(image):  # it may be any files copied together
            alike = similarity(frame, np.array(list(others.values())), WHOLE)
            others = dict(compress(others.items(), alike >= SAME_VIEW))
        if others:
            motion = Motion(frame, np.array(list(others.values())))
            candidates = motion.candidates(found, map(store.detections.found, others))
        candidates = [each for each in candidates if each.box.score >= FAINT]
        references = self._references(image, candidates, until) if candidates else []
        if not references:
            return FrameBoxes(image, select(candidates), [])
        scenery, scores = Scenery(frame, references), {e.box[:4]: e.box.score for e in found}
        dropped = [
            box
            for box, *_ in candidates
            if scenery.holds(
                box.scored(scores.get(box[:4], 0)), moved=bool(motion and motion.has_moved(box))
            )
        ]
        return FrameBoxes(image, select(e for e in candidates if e.box not in dropped), dropped)

    def _burst(self, image: int, until: int | None) -> list[int]:
        frames = self._store.images.burst(image, _REACH, until)
        if len(frames) <= _NEAREST + _SPREAD:
            return frames
        places = np.linspace(_NEAREST, len(frames) - 1, _SPREAD).round().astype(int)
        return [*frames[:_NEAREST], *(frames[place] for place in places)]

    def _references(
        self, image: int, candidates: Sequence[Detection], until: int | None
    ) -> list[Reference]:
        store, seconds = self._store, dict[int, float]()
        if store.images.is_dated(image):
            seconds = store.images.in_other_events(image, _GAPS, until)
        alarms = [
            other.image
            for other in store.detections.false_alarms(image)
            if _meet(_all_boxes(other), [each.box for each in candidates])
        ]
        references = []
        for other in dict.fromkeys([*seconds, *alarms[:_FALSE_ALARMS]]):
            if (small := self._thumbnail(other)) is not None:
                label = store.labels.current(other)
                said = frozenset() if label.machine else label.species
                boxes = label.all_boxes
                if said - {EMPTY} and not label.boxes:
                    boxes = [each.box for each in store.detections.kept(other) or ()][:1]
                references.append(Reference(small, seconds.get(other), said == {EMPTY}, boxes))
        return references

    def _spread(self, frame: FrameBoxes, changed: Sequence[Box], *, relabelled: bool) -> None:
        """Have the neighbours compared again, where they disagree about a box in the same place.

        Revision goes from the newest frame back, so only a label is news to the later ones.
        """
        scenery = {box[:4] for box in frame.scenery}
        dropped = [box for box in changed if relabelled or box[:4] in scenery]
        restored = [box for box in changed if relabelled or box[:4] not in scenery]
        for other in self._store.detections.neighbours(frame.image):
            is_news = other.image < frame.image or (relabelled and other.image != frame.image)
            kept = [each.box for each in other.kept or ()]
            if is_news and (_meet(kept, dropped) or _meet(other.scenery, restored)):
                self._store.detections.mark_stale([other.image])

    def _thumbnail(self, image: int) -> Floats | None:
        try:
            return self._of_copy(self._store.copies.of(image))
        except (LostCopy, OSError):  # a copy from before format 5 has no checksum
            return None


def _all_boxes(frame: FrameBoxes) -> list[Box]:
    return [*(each.box for each in frame.kept or ()), *frame.scenery]


def _meet(some: Sequence[Box], others: Sequence[Box]) -> bool:
    return any(box.overlap(other) >= SAME_PLACE for box in some for other in others)
