"""LASU: follow a changing class prior with no labels. See docs/research/lasu.md."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from edge_agoe.online.class_risk import ClassRisk, adjusted
from edge_agoe.online.prior import logit_shift
from edge_agoe.online.prior_estimate import PriorEstimate
from edge_agoe.online.ridge import Floats, Integers, softmax


class Lasu:
    """Wraps any classifier: its logits go in, and logits for the current prior come out.

    Args:
        logits: The classifier's outputs on labelled samples that it was not fitted on.
        targets: Their classes. A class with none is reweighted, but has no risk to descend.
        weights: How much each of them counts. Equal if left out.
        horizon: The paper's T, which sets the step sizes. Rounds may go on past it.
        round_size: The samples in one round.
        belief: The power to which the estimated shift is applied. Below 1, it allows for a change
            of inputs being mistaken for a change of prior, which would otherwise feed on itself.
    """

    def __init__(
        self,
        logits: Floats,
        targets: Integers,
        weights: Floats | None = None,
        *,
        horizon: int = 1000,
        round_size: int = 10,
        belief: float = 1.0,
    ) -> None:
        self._classes = logits.shape[-1]
        logits = self._checked(logits)
        weights = np.ones(len(targets)) if weights is None else weights
        self._risk = ClassRisk(logits, targets, weights)
        self._round_size = round_size
        self._steps = self._risk.step_sizes(horizon)
        count = len(self._steps)
        self._hedge_rate = math.sqrt((2 + math.log(count)) / horizon) / self._risk.loss_bound
        # The mean posterior and not the labels' shares: it is where EM rests if nothing shifts.
        resting = np.average(_posteriors(logits), 0, weights)
        self._estimate = PriorEstimate.starting_at(resting, belief)
        shares = np.bincount(targets, weights, self._classes) / weights.sum()
        self._shares = np.where(shares > 0, shares, resting)
        self._anchors: Floats = np.zeros((count, 2, self._classes))  # u, for each base learner
        self._played: Floats = np.zeros_like(self._anchors)  # w
        self._losses = np.zeros(count)
        self._trust = np.full(count, 1 / count)
        self._pending = 0.0

    @property
    def prior(self) -> Floats:
        """The held-out labels' shares, each times how far its class has risen since."""
        estimate = self._estimate
        return softmax(np.log(self._shares) + logit_shift(estimate.prior, estimate.fitted))

    def learner_weights(self) -> list[float]:
        """Optimistic Hedge's trust in each base learner, the smallest step size first."""
        return list(self._trust.tolist())

    def adapt(self, logits: Floats) -> Floats:
        """Logits for the current prior. Nothing is learned."""
        return adjusted(logits, np.tensordot(self._trust, self._played, 1)) + self._shift()

    def observe(self, logits: Floats, weight: float = 1.0) -> None:
        """Learn from unlabelled samples: a row of the classifier's own logits for each."""
        for probabilities in _posteriors(self._checked(logits)):
            self._estimate = self._estimate.after(probabilities, weight)
            self._pending += weight
            if self._pending >= self._round_size:
                self._pending -= self._round_size
                self._close_round()

    def state_dict(self) -> dict[str, Any]:
        """All that has been learned, as plain lists and numbers."""
        return {
            "estimates": self._estimate.estimates.tolist(),
            "rate_trust": self._estimate.trust.tolist(),
            "anchors": self._anchors.tolist(),
            "played": self._played.tolist(),
            "losses": self._losses.tolist(),
            "trust": self._trust.tolist(),
            "pending": self._pending,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._estimate = replace(
            self._estimate,
            estimates=np.array(state["estimates"]),
            trust=np.array(state["rate_trust"]),
        )
        self._anchors, self._played = np.array(state["anchors"]), np.array(state["played"])
        self._losses, self._trust = np.array(state["losses"]), np.array(state["trust"])
        self._pending = state["pending"]

    def _checked(self, logits: Floats) -> Floats:
        """One NaN would stay in the prior for good."""
        if logits.shape[1:] != (self._classes,) or not np.isfinite(logits).all():
            raise ValueError(f"logits must be finite, in a row of {self._classes} for each sample.")
        return logits.astype(np.float64)

    def _shift(self) -> Floats:
        return self._estimate.belief * logit_shift(self._estimate.prior, self._estimate.fitted)

    def _close_round(self) -> None:
        """Optimistic mirror descent and Optimistic Hedge. Both guess that the risk will stay."""
        risk = self._risk.under(softmax(np.log(self._shares) + self._shift()), self._shift())
        losses, gradients = risk(self._played)
        self._losses += losses
        self._anchors = self._risk.descend(self._anchors, gradients, self._steps)
        self._played = self._risk.descend(self._anchors, risk(self._anchors)[1], self._steps)
        guessed, _ = risk(self._played)
        self._trust = softmax(-self._hedge_rate * (self._losses + guessed))


def _posteriors(logits: Floats) -> Floats:
    """Never quite zero, because the estimate divides by their mean."""
    return np.maximum(softmax(logits), 1e-100)
