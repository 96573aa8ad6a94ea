"""Which embeddings look alike, on the scale of their own site."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_agoe.online.ridge import Floats
from edge_agoe.online.views import unit_length

# The most similar pairs, up to this share of them all, are neighbours.
_NEAR_SHARE = 0.1


@dataclass(frozen=True)
class Neighbours:
    similarities: Floats
    near: NDArray[np.bool_]  # each row is near itself

    @classmethod
    def among(cls, embeddings: Floats) -> "Neighbours":
        rows = unit_length(embeddings)
        similarities = rows @ rows.T
        pairs = similarities[np.triu_indices(len(rows), 1)]
        least = np.quantile(pairs, 1 - _NEAR_SHARE) if len(pairs) else 1
        return cls(similarities, (similarities >= least) | np.eye(len(rows), dtype=bool))

    def of(self, row: int) -> list[int]:
        """The nearest first."""
        order = np.argsort(-self.similarities[row], kind="stable")
        return [int(other) for other in order if other != row and self.near[row, other]]

    def most_typical(self, seen: NDArray[np.bool_], passed: NDArray[np.bool_]) -> int | None:
        """The middle of the largest group with no `seen` neighbour, after Yehuda et al. (2022).

        It is not one that was `passed`. None once only single rows are left.
        """
        uncovered = ~self.near[:, seen].any(axis=1)
        sizes = (self.near & uncovered).sum(axis=1) * (uncovered & ~passed)
        return int(sizes.argmax()) if sizes.max(initial=0) > 1 else None
