"""What the teacher's answers on unlabelled events add to the gate's evidence.

The teacher can score both models on any event, but it is often wrong, and a candidate has learned
to copy it. So only a difference counts: its verdict on some unlabelled events, less its verdict on
a labelled one. The teacher's bias cancels there, and the label's score loses the noise that the
teacher foresaw. This is prediction-powered inference (Angelopoulos et al. 2023).
"""

from collections.abc import Collection, Sequence

import numpy as np

from edge_agoe.models.heads.head import classes
from edge_agoe.online.ridge import Floats, fit_ridge, softmax
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.records.examples import Example
from edge_agoe.store import Store
from edge_agoe.store.models import Model

UNLABELLED_A_LABEL = 4  # more would add little
_REACH = 2048  # key frames

# Any values keep the test valid. These are about what calibration and a regression find.
_SHARPNESS, _TRUST = 0.5, 0.7


def unlabelled_events(store: Store, after: int, but: Collection[int]) -> list[int]:
    """The oldest first, of those that the teacher has seen."""
    events = {event for _, event in store.second_look.unlabelled(_REACH) if event > after}
    return sorted(events.difference(but))


def expected_gains(
    store: Store,
    embeddings: EmbeddingCache,
    memory: Sequence[Example],
    models: tuple[Model, Model],
    events: Sequence[int],
) -> dict[int, float]:
    """The first model's gain in Brier score over the second, if the teacher is right.

    Each event is judged by its first key frame, with heads that know no label of these events.
    """
    if not (teacher := store.second_look.teacher_model()):
        return {}
    keys = {event: store.events.segments(event)[0][0] for event in events}
    seen = {
        event: row
        for event, key in keys.items()
        if store.copies.has(key) and (row := embeddings.stored(teacher, key)) is not None
    }
    rows = {
        e: embeddings.stored(teacher, e.image, e.species) for e in memory if e.event not in keys
    }
    known = [each for each in rows if rows[each] is not None]
    species, targets = classes(known)
    if len(species) < 2 or not seen:
        return {}

    def answers(labelled: Floats, others: Floats) -> Floats:
        return softmax(_SHARPNESS * fit_ridge(labelled, targets, len(species)).logits(others))

    truth = answers(np.array([rows[each] for each in known]), np.array([*seen.values()]))
    images, briers = [keys[event] for event in seen], []
    for model in models:
        said = answers(embeddings.of_examples(model, known), embeddings.of_images(model, images))
        briers.append(np.square(said - truth).sum(axis=1))
    return dict(zip(seen, (briers[1] - briers[0]).tolist(), strict=True))


def corrections(
    gains: dict[int, float], labelled: Sequence[int], unlabelled: Sequence[int]
) -> dict[int, float]:
    """Each labelled event gets unlabelled ones of its own, so that the bets stay independent."""
    labelled, others = (
        [e for e in labelled if e in gains],
        [gains[e] for e in unlabelled if e in gains],
    )
    shares = ((event, others[place :: len(labelled)]) for place, event in enumerate(labelled))
    return {
        event: _TRUST * (sum(own) - len(own) * gains[event]) / (len(own) + 1)
        for event, own in shares
    }
