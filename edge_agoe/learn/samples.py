"""What a round learns from: crops or frames, with a ranger's label or the teacher's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from edge_agoe.learn.schedule import is_held_out
from edge_agoe.online.calibration import event_weights
from edge_agoe.online.objective import TEACHER_WIDTH
from edge_agoe.online.ridge import Floats, fit_ridge, softmax
from edge_agoe.online.views import unit_length
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.records.examples import Example
from edge_agoe.store import Store

_NEWEST_UNLABELLED = 2048  # with the replay memory, this bounds a round's work
_LEAST_CROPS = 8  # with fewer boxes, a round learns from whole frames


@dataclass(frozen=True)
class Sample:
    image: int
    event: int
    box: Box = WHOLE
    species: str | None = None


@dataclass(frozen=True)
class TrainingSet:
    """The boxes are all crops, or all whole frames. The arrays are as `Objective` takes them."""

    samples: Sequence[Sample]
    species: Sequence[str]
    targets: Floats
    teacher: Floats

    @property
    def weights(self) -> Floats:
        """A long event counts more than a short one, but not in full, and a weak box less."""
        events = np.unique([sample.event for sample in self.samples], return_inverse=True)[1]
        weights: Floats = event_weights(events) * np.sqrt([s.box.score for s in self.samples])
        return weights


def training_set(store: Store, memory: Sequence[Example], waiting: Collection[int]) -> TrainingSet:
    """No event that is `waiting` to score the candidate has any part in it."""
    samples = _candidates(store, memory, waiting)
    model = store.second_look.teacher_model()
    stored = {s: store.embeddings.get(model.id, s.image, s.box) if model else None for s in samples}
    names = sorted({sample.species for sample in samples if sample.species})
    species = names if len(names) > 1 else []
    samples = [each for each in samples if stored[each] is not None or each.species in species]
    targets = np.array([[s.species == name for name in species] for s in samples], dtype=float)
    teacher = np.zeros((len(samples), TEACHER_WIDTH))
    if seen := [row for row, sample in enumerate(samples) if stored[sample] is not None]:
        vectors = np.array([stored[samples[row]] for row in seen], np.float32)
        projection = np.random.default_rng(0).normal(size=(vectors.shape[1], TEACHER_WIDTH))
        teacher[seen] = unit_length((vectors - vectors.mean(axis=0)) @ projection)
        targets[seen] = _with_teachers_labels(targets[seen], vectors)
    return TrainingSet(samples, species, targets, teacher)


def _candidates(store: Store, memory: Sequence[Example], waiting: Collection[int]) -> list[Sample]:
    unlabelled = store.second_look.unlabelled(_NEWEST_UNLABELLED)
    frames = [
        *(Sample(each.image, each.event, WHOLE, each.species) for each in memory),
        *(Sample(image, event) for image, event in unlabelled if not is_held_out(event)),
    ]
    frames = [each for each in frames if each.event not in waiting]
    if store.detections.views() > 1:
        crops = [
            Sample(each.image, each.event, box, each.species)
            for each in frames
            if (box := best_box_of(store, each.image, each.species)).score and not box.is_whole
        ]
        # With one species among the crops, only whole frames can tell it from `empty`.
        in_crops, in_all = ({each.species for each in some} - {None} for some in (crops, frames))
        if len(crops) >= _LEAST_CROPS and min(len(in_all), 2) <= len(in_crops):
            return crops
    return frames


def _with_teachers_labels(targets: Floats, vectors: Floats) -> Floats:
    """An unlabelled sample gets the probabilities of a head on the teacher's embeddings."""
    if targets.shape[1] and not (labelled := targets.any(axis=1)).all():
        head = fit_ridge(vectors[labelled], targets[labelled].argmax(axis=1), targets.shape[1])
        targets[~labelled] = softmax(head.logits(vectors[~labelled]))
    return targets
