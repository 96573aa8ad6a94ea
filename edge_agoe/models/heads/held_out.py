"""What a head says of labelled frames when their events are left out of its fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_agoe.online.ridge import Floats, Integers
from edge_agoe.records.examples import Example

# The first frame is the one that set the camera off. Calling it empty may lose the whole event,
# so `empty` has to be this many times as likely as any animal.
_COST_OF_A_MISS = 3.0


def best_species(probabilities: Floats, places: Integers, empty: int | None) -> Integers:
    """For each row. `places` says how many frames of its event came before it."""
    is_miss = np.outer(places == 0, np.arange(probabilities.shape[1]) == empty)
    best: Integers = (probabilities / np.where(is_miss, _COST_OF_A_MISS, 1)).argmax(axis=1)
    return best


@dataclass(frozen=True)
class HeldOut:
    """A row for each example, in order of event and time."""

    examples: Sequence[Example]
    log_probabilities: Floats  # for each species, and last for one that has no label
    targets: Integers
    known: NDArray[np.bool_]  # another event has its species
    places: Integers
    empty: int | None
    presences: Floats | None = None  # the detector's log odds

    @property
    def events(self) -> Integers:
        return np.array([example.event for example in self.examples], dtype=np.int64)

    @property
    def outcomes(self) -> Integers:
        return np.where(self.known, self.targets, self.log_probabilities.shape[1] - 1)

    def errors(self) -> Floats:
        best = best_species(np.exp(self.log_probabilities[:, :-1]), self.places, self.empty)
        errors: Floats = (best != self.targets).astype(float)
        return errors

    def brier_scores(self) -> Floats:
        probabilities = np.exp(self.log_probabilities)
        truth = np.eye(probabilities.shape[1])[self.targets]
        scores: Floats = np.square(probabilities - truth).sum(axis=1)
        return scores

    def of_labels(self, labels: Collection[int]) -> "HeldOut":
        rows = [row for row, example in enumerate(self.examples) if example.label in labels]
        return replace(
            self,
            examples=[self.examples[row] for row in rows],
            log_probabilities=self.log_probabilities[rows],
            targets=self.targets[rows],
            known=self.known[rows],
            places=self.places[rows],
            presences=None if self.presences is None else self.presences[rows],
        )
