"""The sample of crops that the image-text model sees, and the heads' prior that comes of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from edge_agoe.models.detector import PRESENT
from edge_agoe.models.encoder import EMBEDDING_TYPE
from edge_agoe.online.ridge import Floats
from edge_agoe.online.sketch import Sketch
from edge_agoe.online.views import unit_length
from edge_agoe.online.zero_shot import as_sketch, soft_answers
from edge_agoe.records.examples import Example
from edge_agoe.store import Store
from edge_agoe.store.zero_shot import Sampled

# Twice as many frames gain nothing, and half as many add two errors in a hundred.
SAMPLE_FRAMES = 512
# The model sees the first few frames of an event, and the others share their answer.
_OF_AN_EVENT, _SEEN_OF_AN_EVENT = 8, 2
_REACH = 64 * SAMPLE_FRAMES  # so that its cost is bounded where nearly all frames are empty


def sample_of(store: Store) -> dict[Sampled, bool]:
    """Each frame, and whether the model is to see it. It goes by hash, and not by arrival."""
    sample, counts = dict[Sampled, bool](), Counter[int]()
    for each in store.zero_shot.animals(PRESENT, _REACH):
        counts[each.event] += 1
        if counts[each.event] <= _OF_AN_EVENT and len(sample) < SAMPLE_FRAMES:
            sample[each] = counts[each.event] <= _SEEN_OF_AN_EVENT
    return sample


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
        return prior.compressed() if len(self.labelled) > SAMPLE_FRAMES else prior


def named_frames(store: Store, labelled: Sequence[Example]) -> NamedFrames | None:
    model, vectors = store.zero_shot.model(), store.zero_shot.vectors()
    if not model or len(vectors) < 2 or store.detections.views() == 1:
        return None
    sample, seen = sample_of(store), defaultdict(list)
    for each in compress(sample, sample.values()):
        if (embedding := store.embeddings.get(model.id, each.image, each.box)) is not None:
            seen[each.event].append(unit_length(embedding.astype(np.float32)))
    if not (frames := [each for each in sample if each.event in seen]):
        return None
    texts = np.array([np.frombuffer(each, EMBEDDING_TYPE) for each in vectors.values()], np.float32)
    similarities = np.array([np.mean(seen[each.event], axis=0) for each in frames]) @ texts.T
    answers, names = soft_answers(similarities, list(vectors))
    events = {example.event for example in labelled}
    is_open = [each.event not in events for each in frames]
    images = [each.image for each in compress(frames, is_open)]
    return NamedFrames(images, answers[is_open], names, store.renames.present(names), labelled)
