"""IWDAN: features that a discriminator cannot tell from the reweighted offline stage's.

It is given the batch's labels, so they set the importance weights, and their risk is in its loss.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.contenders.contender import Descending
from benchmarks.offline import Task
from edge_agoe.online.prior import smoothed_prior
from edge_agoe.online.ridge import Integers

_CONFUSION = 0.1
_SOURCES = 32


class Iwdan(Descending):
    def __init__(self, task: Task, seed: int, rate: float) -> None:
        super().__init__(task, seed, rate)
        width = self.network.width
        self._discriminator = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 1))
        self._optimizer = torch.optim.Adam(self._discriminator.parameters())
        offline = task.data.targets[: task.offline]
        self._source_prior = smoothed_prior(offline, self.network.classes)

    def direction(self, rows: Integers) -> list[Tensor]:
        network, target = self.network, self.task.samples[rows]
        source = self.task.samples[self.random.choice(self.task.offline, _SOURCES)]
        ratios = smoothed_prior(target.targets.numpy(), network.classes) / self._source_prior
        importance = torch.tensor(ratios, dtype=torch.float32)[source.targets]
        importance /= importance.sum()
        features = network.features(torch.cat([source.maps, target.maps]))
        old, new = features[:_SOURCES], features[_SOURCES:]
        self._optimizer.zero_grad()
        self._discrimination(old.detach(), new.detach(), importance).backward()
        self._optimizer.step()
        logits = network.reweighted(old, target.targets)
        risk = importance @ functional.cross_entropy(logits, source.targets, reduction="none")
        risk = (risk + network.risk(new, target.targets)) / 2
        return self.gradient(risk - _CONFUSION * self._discrimination(old, new, importance))

    def _discrimination(self, old: Tensor, new: Tensor, importance: Tensor) -> Tensor:
        on_old = importance @ functional.softplus(-self._discriminator(old))[:, 0]
        return on_old + functional.softplus(self._discriminator(new)).mean()
