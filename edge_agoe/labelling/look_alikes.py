"""Events whose animals look alike, by the embeddings of their best crops."""

from collections.abc import Collection

import numpy as np

from edge_agoe.models.detector import PRESENT
from edge_agoe.online.neighbours import Neighbours
from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.store import Store

# Only the newest events are compared, which bounds the work of a question.
NEWEST_EVENTS = 300
GROUP_EVENTS = 12
GROUP_FRAMES = 12  # of each event

_CROPS = 3  # that stand for an event


class LookAlikes:
    """The teacher's embeddings are used once it has seen nearly all the events.

    A station without a detector compares whole frames.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._labelled = set(store.queue.labelled_events())
        self._regions = {event: self._best(event) for event in store.queue.newest(NEWEST_EVENTS)}
        wanted = [event for event, regions in self._regions.items() if regions]
        found: dict[int, Floats] = {}
        for model in filter(None, [store.second_look.teacher_model(), store.models.serving()]):
            if len(found) < 0.9 * len(wanted):
                found = {e: v for e in wanted if (v := self._embedding(model.id, e)) is not None}
        self._events = list(found)
        self._neighbours = Neighbours.among(np.array(list(found.values()))) if found else None

    def most_typical(self, passed: Collection[int]) -> int | None:
        """One of the commonest kind that has no label yet."""
        masks = (np.isin(self._events, list(each)) for each in (self._labelled, passed))
        row = self._neighbours.most_typical(*masks) if self._neighbours else None
        return None if row is None else self._events[row]

    def group(self, event: int, passed: Collection[int]) -> dict[int, list[int]]:
        """This event and those most like it that have no label, with their clearest frames."""
        if not self._neighbours or event not in self._events or event in self._labelled:
            return {}
        seen = self._labelled.union(passed)
        alike = [self._events[row] for row in self._neighbours.of(self._events.index(event))]
        events = [event, *(other for other in alike if other not in seen)][:GROUP_EVENTS]
        group = {e: [image for image, _ in self._regions[e][:GROUP_FRAMES]] for e in events}
        return group if len(group) > 1 else {}

    def _best(self, event: int) -> list[tuple[int, Box]]:
        """Its frames with a sure box, the surest first."""
        store = self._store
        if store.detections.views() == 1:
            return [(image, WHOLE) for image in store.queue.frames(event)]
        boxes = store.detections.best_boxes(event).items()
        return sorted((r for r in boxes if r[1].score >= PRESENT), key=lambda r: -r[1].score)

    def _embedding(self, model: str, event: int) -> Floats | None:
        stored = (self._store.embeddings.get(model, *r) for r in self._regions[event][:_CROPS])
        vectors = [vector for vector in stored if vector is not None]
        return np.mean(vectors, axis=0, dtype=np.float32) if vectors else None
