"""The head: from an embedding and the frames before it to calibrated probabilities.

It is calibrated on the labels themselves. Each labelled event is predicted by a head fitted
on all the others, which is how a new event will be met.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from edge_agoe.formats.kinds import ANIMAL, EMPTY, PEOPLE, VEHICLE
from edge_agoe.inference.detector import sigmoid
from edge_agoe.inference.examples import Example, balanced_sample
from edge_agoe.inference.prediction import Prediction
from edge_agoe.online.calibration import USUAL, Evidence, event_context, fit_calibration
from edge_agoe.online.novelty import Novelty
from edge_agoe.online.prior import logit_shift
from edge_agoe.online.ridge import Floats, Integers, LinearHead, Regression, fit_ridge, log_softmax
from edge_agoe.online.sketch import Sketch

CONTEXT_FRAMES = 10
# The work of leaving events out grows with the cube of this.
_MOST_HELD_OUT = 2048
# The first frame is the one that set the camera off. Calling it empty may lose the whole event,
# so `empty` has to be this many times as likely as any animal.
_COST_OF_A_MISS = 3.0
# Beside a fleet head, a station's first few events would make everything else look novel.
_LEAST_EVENTS_BESIDE_FLEET = 8
# With fewer, there is no telling how much one species varies, and so what would be another.
_EVENTS_OF_ONLY_ANIMAL = 3


@dataclass(frozen=True)
class Posterior:
    log_probabilities: Floats  # for each species, and last for one that has no label yet
    novel: bool | None
    place: int  # how many earlier frames of its event were its context
    has_twin: bool = False  # among the labelled frames
    presence: float | None = None  # the detector's log odds that the frame shows anything


@dataclass(frozen=True)
class HeldOut:
    """Posteriors of labelled frames, each by a head that knew its species but not its event."""

    logits: Floats
    targets: Integers
    places: Integers


class Head:
    """It needs two species. `counts` is of all the labels, in the memory or not."""

    def __init__(
        self,
        memory: Sequence[Example],
        embeddings: Floats,
        counts: Mapping[str, int],
        fleet: Sketch | None = None,
        presences: Floats | None = None,
        *,
        crops: bool = False,
    ) -> None:
        self.species, targets = classes(memory, fleet)
        presences = np.zeros(len(memory)) if presences is None else presences
        self.empty = self.species.index(EMPTY) if EMPTY in self.species else None
        self._context = partial(event_context, background=self.empty, crops=crops)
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
        uncalibrated = (
            fleet and len({example.event for example in memory}) < _LEAST_EVENTS_BESIDE_FLEET
        )
        if not uncalibrated and len(memory) <= _MOST_HELD_OUT:
            self._linear = self._calibrate(memory, embeddings, targets, presences)
            return
        self._linear = fit_ridge(embeddings, targets, len(self.species), self._fleet)
        if not uncalibrated:
            sample = balanced_sample(memory, _MOST_HELD_OUT)
            places = {example.label: place for place, example in enumerate(memory)}
            rows = [places[example.label] for example in sample]
            self._calibrate(sample, embeddings[rows], targets[rows], presences[rows])

    def posterior(
        self, embedding: Floats, earlier: Sequence[Floats], presence: float | None = None
    ) -> Posterior:
        """`earlier` has the embeddings of the frames just before this one in its event."""
        logits = self._linear.logits(np.array([*earlier, embedding], dtype=np.float32))
        novelty: Floats = np.zeros(1)
        novel, has_twin = None, False
        if self._novelty:
            novelty = self._novelty.of(embedding[None].astype(np.float32))
            novel = bool(novelty > self._novelty.threshold)
            has_twin = bool(novelty < self._novelty.twin_threshold)
        context = self._context(logits[:-1])
        evidence = Evidence(
            logits[-1:],
            context[None],
            self._counts,
            novelty,
            self._absence(np.array([presence or 0])),
        )
        logs = self._calibration.log_probabilities(evidence)[0] + np.append(self.shift, 0)
        return Posterior(log_softmax(logs), novel, len(earlier), has_twin, presence)

    def decide(self, posterior: Posterior) -> Prediction:
        probabilities = np.exp(posterior.log_probabilities[:-1])
        utilities = probabilities.copy()
        if self.empty is not None and posterior.place == 0:
            utilities[self.empty] /= _COST_OF_A_MISS
        best = int(utilities.argmax())
        species, confidence = self.species[best], float(probabilities[best])
        anything = 1.0 if self.empty is None else 1 - float(probabilities[self.empty])
        if self.empty is None and posterior.presence is not None:
            # With no `empty` label, the detector alone says whether there is anything.
            if (anything := sigmoid(posterior.presence)) < 0.5:
                return Prediction(EMPTY, 1 - anything, posterior.novel)
            confidence *= anything
        # A head that knows one animal cannot tell it from another, except by how new it looks.
        is_like = not posterior.novel if self._knows_its_variety else posterior.has_twin
        if species == self._only_animal and not is_like:
            return Prediction(ANIMAL, anything, posterior.novel)
        return Prediction(species, confidence, posterior.novel)

    def _absence(self, presences: Floats) -> Floats:
        """The detector's evidence for each class, which is all about `empty`."""
        return np.outer(-presences, np.arange(len(self.species)) == self.empty)

    def _calibrate(
        self, sample: Sequence[Example], features: Floats, targets: Integers, presences: Floats
    ) -> LinearHead:
        """Returns the sample's own head, which comes with the same inverse."""
        count, everything = len(self.species), np.full(len(sample), True)
        _, groups = np.unique([example.event for example in sample], return_inverse=True)
        groups = groups if groups.any() else np.arange(len(sample))  # one event cannot be left out
        self._novelty = Novelty(features, groups)
        regression = Regression(features, targets, count, self._fleet)
        order = np.lexsort(np.transpose([(each.image, each.moment, each.event) for each in sample]))
        logits = regression.left_out_logits(groups, everything)[order]
        sample, targets, groups = [sample[row] for row in order], targets[order], groups[order]
        within = np.zeros((groups.max() + 1, count))
        np.add.at(within, (groups, targets), 1)
        counts = within.sum(axis=0) - within[groups] + self._fleet_counts
        places = _places(sample)
        context = [self._context(logits[i - n : i]) for i, n in enumerate(places)]
        evidence = Evidence(
            logits,
            np.array(context),
            counts,
            self._novelty.held_out[order],
            self._absence(presences[order]),
        )
        known = counts[np.arange(len(sample)), targets] > 0
        # A long event says more than a short one, but its frames are far from independent.
        importance = np.bincount(groups)[groups] ** -0.5
        self._calibration = fit_calibration(evidence, np.where(known, targets, count), importance)
        rows = known if known.any() else everything
        calibrated = self._calibration.log_probabilities(evidence)[:, :-1] + self.shift
        self.held_out = HeldOut(calibrated[rows], targets[rows], places[rows])
        return regression.head()


def classes(examples: Sequence[Example], fleet: Sketch | None = None) -> tuple[list[str], Integers]:
    """The species in name order, the fleet's among them, and each example's place there."""
    species = sorted({each.species for each in examples}.union(fleet.counts if fleet else ()))
    places = {name: place for place, name in enumerate(species)}
    return species, np.array([places[example.species] for example in examples], dtype=np.int64)


def _in_order(counts: Mapping[str, int], species: Sequence[str]) -> Floats:
    return np.array([counts.get(name, 0) for name in species], dtype=float)


def _places(sample: Sequence[Example]) -> Integers:
    """How many frames of context each has. An undated event may be any files copied together."""
    return np.array(
        [
            min(place, CONTEXT_FRAMES) if example.dated else 0
            for _, event in groupby(sample, key=lambda example: example.event)
            for place, example in enumerate(event)
        ]
    )
