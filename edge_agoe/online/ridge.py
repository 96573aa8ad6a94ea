"""The head: ridge regression from embeddings to one-hot classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

RIDGE = 0.1
# Ridge outputs lie near 0 and 1. This spreads them enough for a softmax to read them as logits.
LOGIT_SCALE = 8.0

_BLOCK = 128


@dataclass(frozen=True)
class LinearHead:
    weight: Floats  # features × classes
    bias: Floats

    def logits(self, features: Floats) -> Floats:
        return features @ self.weight + self.bias


@dataclass(frozen=True)
class Equations:
    """The rows of a regression. The last feature is a constant, whose weight is the bias."""

    design: Floats
    outputs: Floats

    @classmethod
    def stacked(cls, parts: Sequence["Equations"]) -> "Equations":
        return cls(np.vstack([p.design for p in parts]), np.vstack([p.outputs for p in parts]))

    def solve(self) -> Floats:
        design, outputs = self.design, self.outputs
        if len(design) <= design.shape[1]:
            return design.T @ np.linalg.solve(regularised_gram(design), outputs)
        return np.linalg.solve(regularised_gram(design.T), design.T @ outputs)

    def head(self) -> LinearHead:
        return _as_head(self.solve())


class Regression:
    """One inverse gives the head, and what the head would say of any group if it had not seen it.

    It holds nothing else of that size: the features stay as given, and are read in blocks.
    """

    def __init__(
        self,
        features: Floats,
        targets: Integers | Floats,
        classes: int,
        more: Equations | None = None,
    ) -> None:
        """A target is a class, or a row of probabilities."""
        self._features, self._more = features, more
        outputs = targets if targets.ndim == 2 else np.eye(classes)[targets.astype(int)]
        self._outputs = np.vstack([outputs, *([more.outputs] if more else [])])
        gram = np.empty((len(self._outputs),) * 2)
        for count, (rows, block) in enumerate(self._blocks(), 1):
            for columns, other in islice(self._blocks(), count):
                gram[rows, columns] = block @ other.T
                gram[columns, rows] = gram[rows, columns].T
        gram[np.diag_indices_from(gram)] += RIDGE
        self._inverse = _invert_in_place(gram)
        self._dual = self._inverse @ self._outputs

    def head(self) -> LinearHead:
        return _as_head(reduce(np.add, (x.T @ self._dual[rows] for rows, x in self._blocks())))

    def left_out_logits(self, groups: Integers) -> Floats:
        """For each row, the logits of a head fitted on `more` and on every other group.

        With A the inverse, a group's residuals without it in the fit are solve(A[g, g], (A y)[g]).
        """
        outputs = self._outputs[: len(groups)].copy()
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            outputs[rows] -= np.linalg.solve(self._inverse[np.ix_(rows, rows)], self._dual[rows])
        return LOGIT_SCALE * outputs

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        count = len(self._features)
        for start in range(0, count, _BLOCK):
            rows = slice(start, min(start + _BLOCK, count))
            yield rows, with_constant(self._features[rows])
        if self._more:
            yield slice(count, None), self._more.design


def fit_ridge(
    features: Floats, targets: Integers, classes: int, more: Equations | None = None
) -> LinearHead:
    """Fit a head. The bias is penalised like the other weights."""
    own = Equations(with_constant(features), np.eye(classes)[targets])
    return (Equations.stacked([own, more]) if more else own).head()


def softmax(logits: Floats) -> Floats:
    return np.exp(log_softmax(logits))


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logs


def with_constant(features: Floats) -> Floats:
    return np.hstack([features, np.ones((len(features), 1))], dtype=np.float64)


def regularised_gram(rows: Floats) -> Floats:
    gram = rows @ rows.T
    gram[np.diag_indices_from(gram)] += RIDGE
    return gram


def _as_head(solution: Floats) -> LinearHead:
    scaled = (LOGIT_SCALE * solution).astype(np.float32)
    return LinearHead(weight=scaled[:-1], bias=scaled[-1])


def _invert_in_place(matrix: Floats) -> Floats:
    """Gauss-Jordan by blocks, which needs no pivoting as the matrix is positive definite.

    numpy's own inverse takes three more copies, and they would be the watcher's peak memory.
    SciPy's works in place, but importing it would take the watcher past its memory aim.
    """
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)]
    for pivot in blocks:
        inverse = np.linalg.inv(matrix[pivot, pivot])
        matrix[pivot, pivot] = np.eye(len(inverse))
        matrix[pivot] = inverse @ matrix[pivot]
        for rows in (rows for rows in blocks if rows != pivot):
            factor = matrix[rows, pivot].copy()
            matrix[rows, pivot] = 0
            matrix[rows] -= factor @ matrix[pivot]
    return matrix
