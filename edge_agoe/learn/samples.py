"""What a round learns from: crops or frames, with a ranger's label or the teacher's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from edge_agoe.learn.schedule import is_held_out
from edge_agoe.models.detector import is_sure
from edge_agoe.online.calibration import event_weights
from edge_agoe.online.ridge import Floats, Integers, fit_ridge, softmax
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.records.examples import Example
from edge_agoe.store import Store

# These bound a round's work, however large the archive is.
MOST_SAMPLES = 384
_NEWEST_UNLABELLED = 2048
_LEAST_CROPS = 8  # with fewer sure boxes, a round learns from whole frames
# Of being drawn, against 1 for an earlier label.
_FRESH_WEIGHT, _UNLABELLED_WEIGHT = 4.0, 0.5


@dataclass(frozen=True)
class Sample:
    image: int
    event: int
    box: Box = WHOLE
    species: str | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class TrainingSet:
    """The boxes are all crops, or all whole frames. The arrays are as `Objective` takes them."""

    samples: Sequence[Sample]
    targets: Floats | None
    teacher: Floats | None

    @property
    def events(self) -> Integers:
        return np.array([sample.event for sample in self.samples], dtype=np.int64)


def draw_training_set(
    store: Store, memory: Sequence[Example], fresh: Collection[int], random: np.random.Generator
) -> TrainingSet:
    """`fresh` holds the labels that are new to this round. No held-out event has any part in it."""
    samples = _candidates(store, memory, fresh)
    if len(samples) > MOST_SAMPLES:
        weights = by_event([sample.event for sample in samples]) * [s.weight for s in samples]
        drawn = random.choice(len(samples), MOST_SAMPLES, replace=False, p=weights / weights.sum())
        last = {each.species: place for place, each in enumerate(samples)}  # so that none is missed
        samples = [samples[place] for place in sorted({*drawn, *last.values()})]
    teacher = _teachers_embeddings(store, samples)
    # One that the teacher has not seen, and no ranger has either, has nothing to teach.
    seen = np.zeros(len(samples), bool) if teacher is None else teacher.any(axis=1)
    useful = seen | np.array([sample.species is not None for sample in samples], dtype=bool)
    samples = [sample for sample, is_useful in zip(samples, useful, strict=True) if is_useful]
    teacher = None if teacher is None else teacher[useful]
    targets = _targets(samples, teacher)
    return TrainingSet(samples if seen.any() or targets is not None else [], targets, teacher)


def by_event(events: Sequence[int] | Integers) -> Floats:
    """Probabilities under which a long event counts more than a short one, but not in full."""
    weights = event_weights(np.unique(events, return_inverse=True)[1])
    probabilities: Floats = weights / weights.sum()
    return probabilities


def _candidates(store: Store, memory: Sequence[Example], fresh: Collection[int]) -> list[Sample]:
    given = [
        (each.image, each.event, each.species, _FRESH_WEIGHT if each.label in fresh else 1)
        for each in memory
    ]
    unlabelled = store.second_look.unlabelled(_NEWEST_UNLABELLED)
    rows = [*given, *((image, event, None, _UNLABELLED_WEIGHT) for image, event in unlabelled)]
    rows = [row for row in rows if not is_held_out(row[1])]
    if store.detections.views() > 1:
        crops = [
            Sample(image, event, box, species, weight)
            for image, event, species, weight in rows
            if is_sure(box := best_box_of(store, image, species))
        ]
        # With one species among the crops, only whole frames can tell it from `empty`.
        in_crops, in_all = {each.species for each in crops}, {row[2] for row in rows}
        if len(crops) >= _LEAST_CROPS and min(len(in_all - {None}), 2) <= len(in_crops - {None}):
            return crops
    return [Sample(image, event, WHOLE, species, weight) for image, event, species, weight in rows]


def _teachers_embeddings(store: Store, samples: Sequence[Sample]) -> Floats | None:
    if not (model := store.second_look.teacher_model()):
        return None
    stored = [store.embeddings.get(model.id, sample.image, sample.box) for sample in samples]
    blank = next((np.zeros_like(each) for each in stored if each is not None), None)
    if blank is None:
        return None
    return np.array([blank if each is None else each for each in stored], dtype=np.float32)


def _targets(samples: Sequence[Sample], teacher: Floats | None) -> Floats | None:
    """An unlabelled sample gets the probabilities of a head on the teacher's embeddings."""
    species = sorted({sample.species for sample in samples if sample.species})
    if len(species) < 2:
        return None
    targets = np.array([[s.species == name for name in species] for s in samples], dtype=float)
    if teacher is not None and not (labelled := targets.any(axis=1)).all():
        taught = labelled & teacher.any(axis=1)
        head = fit_ridge(teacher[taught], targets[taught].argmax(axis=1), len(species))
        targets[~labelled] = softmax(head.logits(teacher[~labelled]))
    return targets
