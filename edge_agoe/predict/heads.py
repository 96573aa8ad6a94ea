"""Fitting the heads from what the store holds. The loader and the gate fit the same ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_agoe.models.detector import best_box, presence
from edge_agoe.models.heads.head import Head, Labelled
from edge_agoe.models.heads.teacher_head import TeacherHead
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.embeddings import EmbeddingCache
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


def fit_teacher_head(
    store: Store,
    embeddings: EmbeddingCache,
    teacher: Model | None,
    labelled: Labelled,
    backbone: Head | None,
) -> TeacherHead | None:
    if not (backbone and teacher):
        return None
    stored = [embeddings.stored(teacher, each.image, each.species) for each in labelled.examples]
    rows = [row for row, features in enumerate(stored) if features is not None]
    species = {labelled.examples[row].species for row in rows}
    if len(species) < 2 or len(rows) < _SEEN_SHARE * len(labelled.examples):
        return None
    seen = replace(labelled.rows(rows), features=np.array([stored[row] for row in rows]))
    del stored  # it would add to the watcher's peak
    return TeacherHead(seen, store.labels.species_counts(), backbone)
