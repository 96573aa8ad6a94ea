"""LASU in the station: which species are about now, judged from frames that nobody labelled."""

import math
from dataclasses import replace

import numpy as np

from edge_agoe.inference.head import Head, Posterior
from edge_agoe.inference.prediction import PriorState
from edge_agoe.online.lasu import Lasu
from edge_agoe.online.ridge import log_softmax

# A site's looks change with its seasons too, and to LASU that is a change of prior. Unbounded, it
# takes a green spring for a run of whichever species was labelled on grass.
MAX_SHIFT = math.log(2)


class PriorTracker:
    """It goes on from an earlier tracker's `state`, unless the species have changed since."""

    def __init__(self, head: Head, state: PriorState | None = None) -> None:
        self._species = head.species
        self._animals = [place for place in range(len(head.species)) if place != head.empty]
        held_out = head.held_out
        assert held_out, "LASU needs a head that was calibrated on labels of its own"
        weights = np.exp(head.shift)[held_out.targets] / (held_out.places + 1)
        self._lasu = Lasu(held_out.logits, held_out.targets, weights)
        if state and list(state["prior"]) == self._species:
            self._lasu.load_state_dict(state["lasu"])

    def adjust(self, posterior: Posterior) -> Posterior:
        """The prior can change which animal it is, but not whether there is one."""
        logs, animals = posterior.log_probabilities.copy(), self._animals
        logits = logs[None, :-1]
        shift = np.clip(self._lasu.adapt(logits) - logits, -MAX_SHIFT, MAX_SHIFT)[0]
        present = np.logaddexp.reduce(logs[animals])
        logs[animals] = present + log_softmax(logs[animals] + shift[animals])
        return replace(posterior, log_probabilities=logs)

    def observe(self, posterior: Posterior) -> None:
        """A novel frame is ignored, and a burst's later frames weigh less than its first."""
        if not posterior.novel:
            self._lasu.observe(posterior.log_probabilities[None, :-1], 1 / (posterior.place + 1))

    def state(self) -> PriorState:
        prior = dict(zip(self._species, self._lasu.prior.tolist(), strict=True))
        return {"prior": prior, "lasu": self._lasu.state_dict()}
