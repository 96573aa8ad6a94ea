"""Fitting the heads from what the store holds. The loader and the gate fit the same ones."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from edge_agoe.models.detector import best_box, presence
from edge_agoe.models.heads.head import Head, Labelled
from edge_agoe.models.heads.teacher_head import TeacherHead
from edge_agoe.online.ridge import Floats
from edge_agoe.online.sketch import Sketch, merge
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.zero_shot import NamedFrames
from edge_agoe.records.examples import Example
from edge_agoe.records.kinds import EMPTY
from edge_agoe.store import Store
from edge_agoe.store.models import Model

# Until the teacher has seen this share of the memory, its head would undo what the rest taught.
_SEEN_SHARE = 0.8


def labelled_set(
    store: Store, embeddings: EmbeddingCache, model: Model, memory: Sequence[Example]
) -> Labelled:
    """In order of time, so that the heads do not depend on the order of labelling."""
    places = {image: n for n, image in enumerate(store.images.in_order([e.image for e in memory]))}
    memory = sorted(memory, key=lambda each: (places[each.image], each.species))
    trained = store.rounds.trained_events(model)
    return _labelled(store, embeddings, memory, embeddings.of_examples(model, memory), trained)


def _labelled(
    store: Store,
    embeddings: EmbeddingCache,
    examples: Sequence[Example],
    features: Floats,
    trained: Collection[int],
) -> Labelled:
    presences = [presence(best_box(store.detections.kept(each.image))) for each in examples]
    boxes = (
        [best_box_of(store, e.image, e.species) for e in examples] if embeddings.views > 1 else None
    )
    return Labelled(examples, features, np.array(presences), boxes, trained)


def prior_of(
    embeddings: EmbeddingCache, model: Model, fleet: Sketch | None, named: NamedFrames | None
) -> Sketch | None:
    """All that a backbone's head knows besides this station's labels."""

    def features_of(image: int) -> Floats | None:
        return (
            embeddings.of_images(model, [image])[0] if embeddings.can_make(model, image) else None
        )

    names = named.prior(features_of) if named else None
    priors = [each for each in (fleet, names) if each]
    return merge(priors) if priors else None


def fit_teacher_head(
    store: Store,
    embeddings: EmbeddingCache,
    teacher: Model | None,
    labelled: Labelled,
    backbone: Head | None,
    named: NamedFrames | None = None,
) -> TeacherHead | None:
    if not (backbone and teacher):
        return None
    keys, examples = _on_key_frames(store, labelled.examples)
    stored = {each: embeddings.stored(teacher, each.image, each.species) for each in examples}
    seen = [each for each in examples if stored[each] is not None]
    prior = named.prior(partial(embeddings.stored, teacher)) if named else None
    species = {each.species for each in seen}.union(prior.counts if prior else ())
    if len(species) < 2 or len(seen) < _SEEN_SHARE * len(examples):
        return None
    features = np.array([stored.pop(each) for each in seen])
    taught = _labelled(store, embeddings, seen, features, labelled.trained)
    return TeacherHead(taught, keys, backbone, prior)


def _on_key_frames(store: Store, memory: Sequence[Example]) -> tuple[dict[int, int], list[Example]]:
    """Each labelled frame's key frame, and the teacher's examples.

    A key frame with no label takes that of its segment's best frame that has an animal's.
    """
    keys, examples, labels = dict[int, int](), list[Example](), defaultdict(list)
    for example in memory:
        labels[example.image].append(example)
    for event in dict.fromkeys(example.event for example in memory):
        for key, *others in store.events.segments(event):
            keys |= dict.fromkeys([key, *others], key)
            animals = (each for other in others for each in labels[other] if each.species != EMPTY)
            examples += labels[key] or [replace(each, image=key) for each in islice(animals, 1)]
    return keys, examples
