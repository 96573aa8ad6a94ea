"""What a round minimises: Eq. 2, and the distance from a teacher's embeddings.

Two linear heads read the features. They learn beside the backbone, and are dropped with the run.
Heads that are fitted in closed form, or without each sample's event, did no better.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from edge_agoe.online.penalty import scale_free_loss

# Of the teacher's embeddings, after a random projection. That keeps their angles, at little cost.
TEACHER_WIDTH = 256

_SCALE, _RATE = 8.0, 3e-3  # the features have a length of about 1
_SMOOTHING, _TEACHER_WEIGHT = 0.1, 4.0
_MAP = "teacher"


class Objective:
    """`heads` holds the run's, and gets a row for each of these species that is new to it."""

    def __init__(
        self, heads: dict[str, Tensor], species: Sequence[str], width: int, device: torch.device
    ) -> None:
        names = [f"species {name}" for name in species]
        start = torch.randn(width, TEACHER_WIDTH, generator=torch.Generator().manual_seed(0))
        new = {_MAP: start / (3 * width) ** 0.5} | {name: torch.zeros(width) for name in names}
        heads |= {n: heads.get(n, each).to(device).requires_grad_() for n, each in new.items()}
        self._map, self._rows = heads[_MAP], [heads[name] for name in names]
        self._optimizer = torch.optim.Adam([self._map, *self._rows], _RATE)

    def loss(self, features: Tensor, targets: Tensor, teacher: Tensor) -> Tensor:
        """A row of `targets` has the species' probabilities. One of `teacher` may be all zeros."""
        centred = features - features.mean(dim=0)
        similarity = functional.cosine_similarity(centred @ self._map, teacher)
        loss: Tensor = _TEACHER_WEIGHT * (teacher.norm(dim=1) - similarity).mean()
        if self._rows:
            logits = _SCALE * centred @ torch.stack(self._rows, dim=1)
            smoothed = (1 - _SMOOTHING) * targets + _SMOOTHING / len(self._rows)
            loss = loss + scale_free_loss(logits, features, smoothed)
        return loss

    def step(self) -> None:
        """Move the heads by the gradient that `loss` has left."""
        self._optimizer.step()
        self._optimizer.zero_grad()
