"""Fitting the heads from what the store holds. The loader and the gate fit the same ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edge_agoe.models.detector import best_box, presence
from edge_agoe.models.heads.head import Head, Labelled
from edge_agoe.models.heads.teacher_head import TeacherHead
from edge_agoe.online.ridge import Floats
from edge_agoe.online.sketch import Sketch, merge
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.fleet_head import fleet_head
from edge_agoe.predict.zero_shot import NamedFrames
from edge_agoe.records.examples import Example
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
    reads_crops = embeddings.views > 1
    return Labelled(
        memory,
        embeddings.of_examples(model, memory),
        np.array([presence(best_box(store.detections.kept(each.image))) for each in memory]),
        [best_box_of(store, each.image, each.species) for each in memory] if reads_crops else None,
        store.rounds.trained_events() if model.round else (),
    )


def prior_of(
    store: Store, embeddings: EmbeddingCache, model: Model, named: NamedFrames | None
) -> Sketch | None:
    """All that a backbone's head knows besides this station's labels."""

    def features_of(image: int) -> Floats | None:
        return (
            embeddings.of_images(model, [image])[0] if embeddings.can_make(model, image) else None
        )

    names = named.prior(features_of) if named else None
    priors = [each for each in (fleet_head(store, model, embeddings.views), names) if each]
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
    stored = [embeddings.stored(teacher, each.image, each.species) for each in labelled.examples]
    rows = [row for row, features in enumerate(stored) if features is not None]
    prior = named.prior(partial(embeddings.stored, teacher)) if named else None
    species = {labelled.examples[row].species for row in rows}.union(prior.counts if prior else ())
    if len(species) < 2 or len(rows) < _SEEN_SHARE * len(labelled.examples):
        return None
    seen = replace(labelled.rows(rows), features=np.array([stored[row] for row in rows]))
    del stored  # it would add to the watcher's peak
    return TeacherHead(seen, store.labels.species_counts(), backbone, prior)
