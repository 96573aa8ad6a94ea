"""The class prior, followed without labels: online EM at several rates, mixed by likelihood."""

from dataclasses import dataclass

import numpy as np

from edge_agoe.online.ridge import Floats

# For each sample. The first stays at the fitted prior, and wins for as long as nothing changes.
RATES = np.array([0.0, 0.0025, 0.01, 0.04, 0.16])
# No class falls below this share of its fitted prior, or EM could never raise it again. For ten
# equal classes that is a floor of 0.01.
FLOOR = 0.1
# The chance, at each sample, that another rate has become the right one.
SWITCH = 0.005


@dataclass(frozen=True)
class PriorEstimate:
    fitted: Floats  # the prior under which the classifier's probabilities are right
    estimates: Floats  # rates × classes
    trust: Floats  # in each rate
    belief: float = 1.0  # the power of the estimate's shift that is applied to a new sample

    @classmethod
    def starting_at(cls, fitted: Floats, belief: float = 1.0) -> "PriorEstimate":
        trust = np.full(len(RATES), 1 / len(RATES))
        return cls(fitted, np.tile(fitted, (len(RATES), 1)), trust, belief)

    @property
    def prior(self) -> Floats:
        prior: Floats = self.trust @ self._floored()
        return prior

    def after(self, probabilities: Floats, weight: float = 1.0) -> "PriorEstimate":
        """One more sample, as the classifier saw it. `weight` below 1 is for a near-repeat."""
        priors = self.fitted * (self._floored() / self.fitted) ** self.belief
        joint = priors / priors.sum(axis=1, keepdims=True) * (probabilities / self.fitted)
        likelihood = joint.sum(axis=1)
        steps = weight * RATES[:, None]
        trust = self.trust * likelihood**weight
        return PriorEstimate(
            self.fitted,
            (1 - steps) * self.estimates + steps * joint / likelihood[:, None],
            (1 - weight * SWITCH) * trust / trust.sum() + weight * SWITCH / len(RATES),
            self.belief,
        )

    def _floored(self) -> Floats:
        floored = np.maximum(self.estimates, FLOOR * self.fitted)
        normalised: Floats = floored / floored.sum(axis=1, keepdims=True)
        return normalised
