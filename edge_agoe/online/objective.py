"""What a round minimises: Eq. 2 across events, and the distance from a teacher's embeddings.

A head that was fitted on a sample's own event is already right about it, by its scenery if need be,
and leaves nothing to learn. So each sample is classified by a head fitted on the *other* events.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_agoe.online.penalty import scale_free_loss
from edge_agoe.online.ridge import Floats, Integers, Regression
from edge_agoe.online.views import unit_length

# Of the linear map to the teacher's embeddings. A weaker one would fit the samples already.
_TEACHER_RIDGE = 1.0


class Objective:
    """Its heads and its map are fitted once, on the samples' `features` as the round starts.

    Args:
        features: A row for each sample.
        events: Each sample's event.
        targets: Each sample's probabilities of the classes, or None with fewer than two classes.
        teacher: The teacher's embedding of each sample, with zeros where it has none.
    """

    def __init__(
        self, features: Tensor, events: Integers, targets: Floats | None, teacher: Floats | None
    ) -> None:
        self._features, self._events, self._targets = features, events, targets
        rows = features.cpu().double().numpy()
        if targets is not None:
            self._heads = Regression(rows, targets, targets.shape[1])
        self._teacher: Tensor | None = None
        if teacher is not None and (seen := np.abs(teacher).sum(axis=1) > 0).any():
            wanted = unit_length(teacher - teacher[seen].mean(axis=0)) * seen[:, None]
            centred = rows[seen] - (mean := rows[seen].mean(axis=0))
            gram = centred @ centred.T + _TEACHER_RIDGE * np.eye(len(centred))
            self._map = features.new_tensor(centred.T @ np.linalg.solve(gram, wanted[seen]))
            self._mean, self._teacher = features.new_tensor(mean), features.new_tensor(wanted)

    def loss(self, features: Tensor, rows: Integers) -> Tensor:
        """The mean for new views of these samples."""
        loss = features.new_zeros(())
        if self._targets is not None:
            own_events = (np.flatnonzero(self._events == event) for event in self._events[rows])
            duals = features.new_tensor(np.array(list(map(self._heads.dual_without, own_events))))
            logits = torch.einsum("bs,bsc->bc", features @ self._features.T + 1, duals)
            targets = features.new_tensor(self._targets[rows])
            loss = loss + scale_free_loss(logits, features, targets)
        if self._teacher is not None:
            mapped, wanted = (features - self._mean) @ self._map, self._teacher[rows]
            loss = loss + (wanted.norm(dim=1) - functional.cosine_similarity(mapped, wanted)).mean()
        return loss
