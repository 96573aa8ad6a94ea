"""The sample of crops that the image-text model sees, and the heads' prior that comes of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from edge_agoe.models.detector import PRESENT
from edge_agoe.models.encoder import EMBEDDING_TYPE
from edge_agoe.online.ridge import Floats
from edge_agoe.online.sketch import Sketch
from edge_agoe.online.zero_shot import as_sketch, soft_answers
from edge_agoe.records.boxes import Box
from edge_agoe.records.examples import Example
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.store import Store

# Twice as many gain a point at most. A second crop of each event, or more rows, gain nothing.
SAMPLE_EVENTS = 512
_REACH = 64 * SAMPLE_EVENTS  # frames, so that its cost is bounded where nearly all are empty


class Sampled(NamedTuple):
    image: int
    event: int
    box: Box


def sample_of(store: Store) -> list[Sampled]:
    """The best animal of each event. It goes by hash, and not by arrival."""
    return list(islice(_best_animals(store), SAMPLE_EVENTS))


def _best_animals(store: Store) -> Iterator[Sampled]:
    for event in dict.fromkeys(store.zero_shot.events_with_animals(PRESENT, _REACH)):
        keys = {key: store.detections.kept(key) for key, *_ in store.events.segments(event)}
        animals = [
            Sampled(i, event, k[0].box) for i, k in keys.items() if k and k[0].kind == ANIMAL
        ]
        if animals:
            yield max(animals, key=lambda each: each.box.score)


@dataclass(frozen=True)
class NamedFrames:
    """The sampled frames whose events have no label, with their soft answers."""

    images: Sequence[int]
    answers: Floats
    names: Sequence[str]  # as they were listed
    present_names: Sequence[str]
    labelled: Sequence[Example]

    def prior(self, features_of: Callable[[int], Floats | None]) -> Sketch | None:
        rows = list(map(features_of, self.images))
        if not any(has_row := [row is not None for row in rows]):
            return None
        features, events = np.array([*compress(rows, has_row)]), {e.event for e in self.labelled}
        prior = as_sketch(features, self.answers[has_row], self.names, len(events))
        prior = prior.renamed(self.present_names)
        # Beside many labels its rows are light, and would only add to the watcher's peak.
        return prior.compressed() if len(self.labelled) > SAMPLE_EVENTS else prior


def named_frames(store: Store, labelled: Sequence[Example]) -> NamedFrames | None:
    model, vectors = store.zero_shot.model(), store.zero_shot.vectors()
    if not model or len(vectors) < 2 or store.detections.views() == 1:
        return None
    stored = {
        each: store.embeddings.get(model.id, each.image, each.box) for each in sample_of(store)
    }
    if not (frames := [each for each in stored if stored[each] is not None]):
        return None
    texts = np.array([np.frombuffer(each, EMBEDDING_TYPE) for each in vectors.values()], np.float32)
    similarities = np.array([stored[each] for each in frames], np.float32) @ texts.T
    answers, names = soft_answers(similarities, list(vectors))
    events = {example.event for example in labelled}
    is_open = [each.event not in events for each in frames]
    images = [each.image for each in compress(frames, is_open)]
    return NamedFrames(images, answers[is_open], names, store.renames.present(names), labelled)
