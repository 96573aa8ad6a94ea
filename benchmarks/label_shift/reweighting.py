"""The baselines that reweight the classifier by an estimate of the prior."""

from collections import deque

import numpy as np

from edge_agoe.online.prior import logit_shift
from edge_agoe.online.ridge import Floats, Integers, softmax

_LEAST = 1e-4


class Fixed:
    """Never adapts. It holds what all the others are given: the held-out logits and labels."""

    def __init__(self, logits: Floats, targets: Integers, horizon: int, rate: float = 1) -> None:
        self.logits, self.targets, self.horizon, self.rate = logits, targets, horizon, rate
        self.classes = logits.shape[1]
        self.counts = np.bincount(targets, minlength=self.classes)
        self.fitted = self.prior = softmax(logits).mean(axis=0)
        # Soft: column k is the mean of the probabilities that class k's samples get.
        confusion = softmax(logits).T @ np.eye(self.classes)[targets] / np.maximum(self.counts, 1)
        self._unconfuse = np.linalg.pinv(confusion)
        self.start()

    def start(self) -> None:
        """Make whatever state the method keeps."""

    def adapt(self, logits: Floats) -> Floats:
        return logits + logit_shift(np.maximum(self.prior, _LEAST), self.fitted)

    def observe(self, logits: Floats) -> None:
        """Learn from a round's unlabelled samples."""

    def unbiased_prior(self, logits: Floats) -> Floats:
        """Black-box shift estimation. From ten samples it is noisy, and may be negative."""
        estimate: Floats = self._unconfuse @ softmax(logits).mean(axis=0)
        return estimate


class Fth(Fixed):
    """Follow the history: the mean of all the estimates so far."""

    window: int | None = None

    def start(self) -> None:
        self._history: deque[Floats] = deque(maxlen=self.window)

    def observe(self, logits: Floats) -> None:
        self._history.append(self.unbiased_prior(logits))
        self.prior = onto_simplex(np.mean(self._history, axis=0))


class Ftfwh(Fth):
    window = 100


class FlhFtl(Fixed):
    """An expert starts each round and follows its own history. They are weighed by square loss."""

    def start(self) -> None:
        self._means = self.fitted[None]
        self._weights: Floats = np.ones(1)

    def observe(self, logits: Floats) -> None:
        estimate, experts = self.unbiased_prior(logits), len(self._means)
        losses = np.square(self._means - estimate).sum(axis=1)
        weights = softmax(np.log(np.maximum(self._weights, 1e-300)) - self.rate * losses)
        ages = np.arange(experts, 0, -1)[:, None]
        self._means = np.vstack([self._means + (estimate - self._means) / ages, estimate])
        self._weights = np.append(weights * experts, 1) / (experts + 1)
        self.prior = onto_simplex(self._weights @ self._means)


class Rogd(Fixed):
    """Gradient descent of the prior on the 0-1 risk, which a softmax makes smooth."""

    def observe(self, logits: Floats) -> None:
        weights = self.unbiased_prior(logits)[self.targets] / self.counts[self.targets]
        probabilities = softmax(self.adapt(self.logits))
        right = weights * probabilities[np.arange(len(weights)), self.targets]
        slope = right @ probabilities - np.bincount(self.targets, right, self.classes)
        gradient = slope / np.maximum(self.prior, _LEAST)
        step = self.rate * np.sqrt(2 / self.horizon) / max(float(np.linalg.norm(gradient)), 1)
        self.prior = onto_simplex(self.prior - step * gradient)


def onto_simplex(vector: Floats) -> Floats:
    """The nearest probability vector."""
    descending = np.sort(vector)[::-1]
    levels = (np.cumsum(descending) - 1) / np.arange(1, len(vector) + 1)
    projected: Floats = np.maximum(vector - levels[descending > levels][-1], 0)
    return projected
