"""What contenders have in common."""

import copy

import numpy as np
import torch
from torch import Tensor

from benchmarks.network import Samples
from benchmarks.offline import Task
from edge_agoe.online.ridge import Integers

_EM_STEPS = 20
_REMEMBERED = 32


class Contender:
    """This one never moves the backbone, so it shows what the head alone is worth.

    On a camera the head is refitted. Elsewhere it is reweighted by Eq. 3, to a prior that is
    estimated from the round's images before their labels come.
    """

    adapts_head = True

    def __init__(self, task: Task, seed: int) -> None:
        torch.manual_seed(seed)
        self.task, self.network = task, copy.deepcopy(task.network)
        self.random = np.random.default_rng(seed)

    def predict(self, maps: Tensor) -> Tensor:
        """A score for each class."""
        probabilities = self.network.logits(self.network.embed(maps)).softmax(dim=1)
        if self.task.data.is_camera or not self.adapts_head:
            return probabilities
        likelihoods = probabilities / torch.tensor(self.network.fitted_prior)
        for _ in range(_EM_STEPS):
            joint = likelihoods * (probabilities.sum(dim=0) + 1)
            probabilities = joint / joint.sum(dim=1, keepdim=True)
        return probabilities

    def learn(self, rows: Integers) -> None:
        """One step, on these of the task's samples."""


class Descending(Contender):
    """Clipped gradient descent on the tail, with a step size that is searched for."""

    def __init__(self, task: Task, seed: int, rate: float) -> None:
        super().__init__(task, seed)
        self.rate, self.params = rate, self.network.trained()
        self._seen = list(range(task.offline))

    def learn(self, rows: Integers) -> None:
        self.descend(self.direction(rows))
        self._seen += rows.tolist()

    def direction(self, rows: Integers) -> list[Tensor]:
        """A gradient for each of `params`."""
        raise NotImplementedError

    def risk(self, batch: Samples) -> Tensor:
        return self.network.risk(self.network.features(batch.maps), batch.targets)

    def gradient(self, loss: Tensor) -> list[Tensor]:
        return list(torch.autograd.grad(loss, self.params))

    def remembered(self) -> Integers:
        """A small batch of all that has been learned from, the offline stage included."""
        return self.random.choice(self._seen, _REMEMBERED)

    @torch.no_grad()
    def descend(self, gradients: list[Tensor], sign: float = 1) -> None:
        norm = torch.stack([gradient.norm() for gradient in gradients]).norm().item()
        for param, gradient in zip(self.params, gradients, strict=True):
            param.sub_(gradient, alpha=sign * self.rate / max(norm, 1))
