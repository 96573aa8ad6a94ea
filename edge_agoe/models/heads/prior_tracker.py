"""LASU in the station: which species are about now, judged from frames that nobody labelled."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace

import numpy as np

from edge_agoe.models.heads.head import Head, Posterior
from edge_agoe.online.lasu import Lasu
from edge_agoe.online.ridge import log_softmax
from edge_agoe.records.prediction import CONTEXT_FRAMES, PriorState, Sighting

# A site's looks change with its seasons too, and to LASU that is a change of prior. Believed in
# full, a green spring becomes a run of whichever species was labelled on grass, which feeds itself.
_BELIEF = 0.5
# Of a sample, for an event's first frame. One animal that lingers is not a season.
_WEIGHT = 0.25


class PriorTracker:
    def __init__(self, head: Head) -> None:
        self._species = head.species
        self._animals = [place for place in range(len(head.species)) if place != head.empty]
        held_out = head.held_out
        assert held_out, "LASU needs a head that was calibrated on labels of its own"
        rows = held_out.known | ~held_out.known.any()
        weights = np.exp(head.shift)[held_out.targets] / (held_out.places + 1)
        logits = held_out.log_probabilities[rows, :-1]
        self._lasu = Lasu(logits, held_out.targets[rows], weights[rows], belief=_BELIEF)
        self._resting = self._lasu.prior

    def copy(self) -> "PriorTracker":
        """The copy learns apart from this one, and shares the held-out labels."""
        other = copy(self)
        other._lasu = copy(self._lasu)
        other._lasu.load_state_dict(self._lasu.state_dict())
        return other

    def resume(self, state: PriorState) -> None:
        self._lasu.load_state_dict(state["lasu"])

    def catch_up(self, recent: Iterable[Sighting]) -> None:
        """For a new head. A label takes the place of what the last head made of that frame."""
        for each in (each for each in recent if each.species in self._species):
            probabilities = (1 - each.confidence) * self._resting + 1e-9
            probabilities[self._species.index(each.species)] += each.confidence
            self._lasu.observe(np.log(probabilities)[None], _weight(each.place))

    def adjust(self, posterior: Posterior) -> Posterior:
        """The prior can change which animal it is, but not whether there is one."""
        logs, animals = posterior.log_probabilities.copy(), self._animals
        logits = logs[None, :-1]
        shift = (self._lasu.adapt(logits) - logits)[0]
        present = np.logaddexp.reduce(logs[animals])
        logs[animals] = present + log_softmax(logs[animals] + shift[animals])
        return replace(posterior, log_probabilities=logs)

    def observe(self, posterior: Posterior) -> None:
        """A novel frame is ignored, and a burst's later frames weigh less than its first."""
        if not posterior.novel:
            self._lasu.observe(posterior.log_probabilities[None, :-1], _weight(posterior.place))

    def state(self, head_version: int, deployment: int) -> PriorState:
        prior = dict(zip(self._species, self._lasu.prior.tolist(), strict=True))
        lasu = self._lasu.state_dict()
        return {"prior": prior, "lasu": lasu, "head": head_version, "deployment": deployment}


def _weight(place: int) -> float:
    return _WEIGHT / (min(place, CONTEXT_FRAMES) + 1)
