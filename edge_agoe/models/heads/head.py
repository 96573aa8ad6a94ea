"""The head: from an embedding and the frames before it to calibrated probabilities.

It is calibrated on the labels themselves. Each labelled event is predicted by a head fitted
on all the others, which is how a new event will be met.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from edge_agoe.models.detector import is_sure, presence, sigmoid
from edge_agoe.models.heads.held_out import HeldOut, best_species
from edge_agoe.online.calibration import (
    USUAL,
    Evidence,
    event_context,
    event_weights,
    fit_calibration,
)
from edge_agoe.online.novelty import Novelty
from edge_agoe.online.prior import logit_shift
from edge_agoe.online.ridge import Floats, Integers, LinearHead, Regression, fit_ridge, log_softmax
from edge_agoe.online.sketch import Sketch
from edge_agoe.online.views import crop_view
from edge_agoe.records.boxes import Box
from edge_agoe.records.examples import Example, balanced_sample
from edge_agoe.records.kinds import ANIMAL, EMPTY, PEOPLE, VEHICLE
from edge_agoe.records.prediction import CONTEXT_FRAMES, Prediction
from edge_agoe.records.species import UNKNOWN

# The work of leaving events out grows with the cube of this.
_MOST_HELD_OUT = 2048
# Beside a fleet head, a station's first few events would make everything else look novel.
_LEAST_EVENTS_BESIDE_FLEET = 8
# With fewer, there is no telling how much one species varies, and so what would be another.
_EVENTS_OF_ONLY_ANIMAL = 3


@dataclass(frozen=True)
class Posterior:
    log_probabilities: Floats  # for each species, and last for one that has no label yet
    novel: bool | None
    place: int  # how many earlier frames of its event were its context
    has_duplicate: bool = False  # among the labelled frames
    presence: float | None = None  # the detector's log odds that the frame shows anything
    unlike: frozenset[str] = frozenset()  # species whose labels resemble each other more than it


@dataclass(frozen=True)
class Labelled:
    """What a head is fitted on. The others have a row for each example."""

    examples: Sequence[Example]
    features: Floats
    presences: Floats | None = None  # by the detector alone, as a new image's will be
    boxes: Sequence[Box] | None = None  # whose crops are in the features, if any are
    trained: Collection[int] = ()  # the events that the backbone has learned from

    def without_features(self) -> "Labelled":
        return replace(self, features=np.empty((len(self.examples), 0)))

    def rows(self, rows: Sequence[int]) -> "Labelled":
        return replace(
            self,
            examples=[self.examples[row] for row in rows],
            features=self.features[rows],
            presences=None if self.presences is None else self.presences[rows],
            boxes=self.boxes and [self.boxes[row] for row in rows],
        )


class Head:
    """It needs two species. `counts` is of all the labels, in the memory or not."""

    def __init__(
        self, labelled: Labelled, counts: Mapping[str, float], fleet: Sketch | None = None
    ) -> None:
        memory, embeddings = labelled.examples, labelled.features
        self.species, targets = classes(memory, fleet)
        self._outcomes = [*self.species, UNKNOWN]
        self._reads_crops = labelled.boxes is not None
        self.empty = self.species.index(EMPTY) if EMPTY in self.species else None
        self._context = partial(event_context, background=self.empty, crops=self._reads_crops)
        self._fleet = fleet.among(self.species) if fleet else None
        self._fleet_counts = _in_order(fleet.counts if fleet else {}, self.species)
        if fleet and not memory:
            embeddings = np.empty((0, fleet.views * fleet.width))
        self._counts = np.bincount(targets, minlength=len(self.species)) + self._fleet_counts
        # Eq. 3: a full memory holds less than their share of the common species.
        everywhere = np.maximum(_in_order(counts, self.species) + self._fleet_counts, 1)
        self.shift = logit_shift(everywhere / everywhere.sum(), self._counts / self._counts.sum())
        # Where only a passing ranger has been labelled, every animal would be a person.
        animals = set(self.species) - {EMPTY, VEHICLE, *PEOPLE} or set(self.species) - {EMPTY}
        self._only_animal = animals.pop() if len(animals) == 1 else None
        events = {example.event for example in memory if example.species == self._only_animal}
        self._knows_its_variety = bool(fleet) or len(events) >= _EVENTS_OF_ONLY_ANIMAL
        self._calibration = USUAL
        self._novelty: Novelty | None = None
        self.held_out: HeldOut | None = None
        self.is_calibrated = (
            not fleet or len({example.event for example in memory}) >= _LEAST_EVENTS_BESIDE_FLEET
        )
        if 0 < len(memory) <= _MOST_HELD_OUT:
            self._linear = self._calibrate(labelled, targets)
            return
        self._linear = fit_ridge(embeddings, targets, len(self.species), self._fleet)
        if memory:
            places = {example.label: place for place, example in enumerate(memory)}
            rows = [places[example.label] for example in balanced_sample(memory, _MOST_HELD_OUT)]
            self._calibrate(labelled.rows(rows), targets[rows])

    def posterior(
        self, embedding: Floats, earlier: Sequence[Floats], box: Box | None = None
    ) -> Posterior:
        """`earlier` has the embeddings of the frames just before this one in its event."""
        logits = self._linear.logits(np.array([*earlier, embedding], dtype=np.float32))
        odds = None if box is None else presence(box)
        novelty, unlike = 0.0, frozenset[str]()
        novel, has_duplicate = False if self.is_calibrated else None, False
        if self._novelty and (subject := self._subject(embedding, box)) is not None:
            novelty, classes = self._novelty.of(subject.astype(np.float32))
            novel, unlike = (
                novelty > self._novelty.threshold,
                frozenset(self.species[c] for c in classes),
            )
            has_duplicate = novelty < self._novelty.duplicate_threshold
        context = self._context(logits[:-1])
        absence = self._absence(np.array([odds or 0]))
        evidence = Evidence(logits[-1:], context[None], self._counts, np.array([novelty]), absence)
        logs = self._calibration.log_probabilities(evidence)[0] + np.append(self.shift, 0)
        return Posterior(log_softmax(logs), novel, len(earlier), has_duplicate, odds, unlike)

    def decide(self, posterior: Posterior) -> Prediction:
        outcomes = np.exp(posterior.log_probabilities)
        probabilities = outcomes[:-1]
        (best,) = best_species(probabilities[None], np.array([posterior.place]), self.empty)
        species, chances = (
            self.species[best],
            dict(zip(self._outcomes, outcomes.tolist(), strict=True)),
        )
        anything = 1 - chances.pop(EMPTY, 0)
        if self.empty is None and posterior.presence is not None:
            # With no `empty` label, the detector alone says whether there is anything.
            anything = sigmoid(posterior.presence)
            chances = {name: anything * chance for name, chance in chances.items()}
            species = species if anything >= 0.5 else EMPTY
        confidence = chances.get(species, 1 - anything)
        # A head that knows one animal cannot tell it from another, except by how new it looks.
        is_like = not posterior.novel if self._knows_its_variety else posterior.has_duplicate
        if species == self._only_animal and not is_like:
            species, confidence, chances = ANIMAL, anything, {ANIMAL: anything}
        return Prediction(
            species, confidence, posterior.novel, chances=chances, unlike=posterior.unlike
        )

    def _absence(self, presences: Floats) -> Floats:
        """The detector's evidence for each class, which is all about `empty`."""
        return np.outer(-presences, np.arange(len(self.species)) == self.empty)

    def _subject(self, features: Floats, box: Box | None) -> Floats | None:
        """What novelty is judged on: the crop alone, so a frame with no sure box is never novel."""
        if not self._reads_crops:
            return features
        return crop_view(features, box) if box and is_sure(box) else None

    def _fit_novelty(self, labelled: Labelled, targets: Integers) -> Floats:
        """Returns each example's, against the other events."""
        features, novelties = labelled.features, np.zeros(len(labelled.examples))
        rows: Sequence[int] = range(len(features))
        if labelled.boxes is not None:
            rows = [row for row, box in enumerate(labelled.boxes) if is_sure(box)]
            features = np.empty((len(rows), features.shape[1] // 2), features.dtype)
            for place, row in enumerate(rows):
                features[place] = crop_view(labelled.features[row], labelled.boxes[row])
        if len(rows) > 1:
            groups = _groups([labelled.examples[row] for row in rows])
            self._novelty = Novelty(features, groups, targets[rows])
            novelties[rows] = self._novelty.held_out
        return novelties

    def _calibrate(self, labelled: Labelled, targets: Integers) -> LinearHead:
        """Returns the sample's own head, which comes with the same inverse."""
        sample, features = labelled.examples, labelled.features
        count = len(self.species)
        groups, zeros = _groups(sample), np.zeros(len(sample))
        presences = zeros if labelled.presences is None else labelled.presences
        regression = Regression(features, targets, count, self._fleet)
        order = np.lexsort(np.transpose([(each.moment, each.event) for each in sample]))
        logits = regression.left_out_logits(groups)[order]
        linear = regression.head()
        del regression  # its inverse and the crops' copy would add up to the watcher's peak
        novelties = self._fit_novelty(labelled, targets) if self.is_calibrated else zeros
        sample, targets, groups = [sample[row] for row in order], targets[order], groups[order]
        within = np.zeros((groups.max() + 1, count))
        np.add.at(within, (groups, targets), 1)
        counts = within.sum(axis=0) - within[groups] + self._fleet_counts
        places = _places(sample)
        context = [self._context(logits[i - n : i]) for i, n in enumerate(places)]
        absence = self._absence(presences[order])
        evidence = Evidence(logits, np.array(context), counts, novelties[order], absence)
        known = counts[np.arange(len(sample)), targets] > 0
        importance = event_weights(groups)
        # An adapted backbone is surer of the events that it has learned from than of any to come.
        importance *= [example.event not in labelled.trained for example in sample]
        if self.is_calibrated:
            outcomes = np.where(known, targets, count)
            self._calibration = fit_calibration(evidence, outcomes, importance)
        logs = self._calibration.log_probabilities(evidence) + np.append(self.shift, 0)
        odds = presences[order] if self._reads_crops else None
        self.held_out = HeldOut(sample, log_softmax(logs), targets, known, places, self.empty, odds)
        return linear


def classes(examples: Sequence[Example], fleet: Sketch | None = None) -> tuple[list[str], Integers]:
    """The species in name order, the fleet's among them, and each example's place there."""
    species = sorted({each.species for each in examples}.union(fleet.counts if fleet else ()))
    places = {name: place for place, name in enumerate(species)}
    return species, np.array([places[example.species] for example in examples], dtype=np.int64)


def _in_order(counts: Mapping[str, float], species: Sequence[str]) -> Floats:
    return np.array([counts.get(name, 0) for name in species], dtype=float)


def _groups(examples: Sequence[Example]) -> Integers:
    """Their events, numbered from 0. An only event cannot be left out, so its frames are."""
    _, groups = np.unique([example.event for example in examples], return_inverse=True)
    return groups if groups.any() else np.arange(len(examples))


def _places(sample: Sequence[Example]) -> Integers:
    """How many frames of context each has. An undated event may be any files copied together."""
    events = groupby(sample, key=lambda example: example.event)
    places = (place * each.dated for _, event in events for place, each in enumerate(event))
    return np.array([min(place, CONTEXT_FRAMES) for place in places])
