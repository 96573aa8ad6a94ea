"""What every contender starts from: the station's backbone or a text encoder, and a linear head."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agoe.models.backbone import Backbone
from edge_agoe.online.prior import logit_shift, smoothed_prior
from edge_agoe.online.ridge import LOGIT_SCALE, Integers, fit_ridge

if TYPE_CHECKING:
    from benchmarks.text_encoder import TextEncoder

_CHUNK = 256


@dataclass(frozen=True)
class Samples:
    """Outputs of the frozen trunk: for each image, and for it turned by some right angles."""

    maps: Tensor
    targets: Tensor
    turned: Tensor
    turns: Tensor

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Integers) -> "Samples":
        return Samples(self.maps[rows], self.targets[rows], self.turned[rows], self.turns[rows])


class Network(nn.Module):
    def __init__(self, backbone: "Backbone | TextEncoder", width: int, classes: int) -> None:
        super().__init__()
        self.backbone, self.width, self.classes = backbone, width, classes
        for module in backbone.modules():
            # On maps of a few cells, their gradient takes three quarters of a step's time.
            if isinstance(module, nn.Conv2d) and module.groups > 1:
                module.requires_grad_(False)
        self.head = nn.Linear(self.width, classes).requires_grad_(False)
        self.fitted_prior = np.full(classes, 1 / classes)

    def trained(self) -> list[nn.Parameter]:
        return list(self.backbone.trained().values())

    def features(self, maps: Tensor) -> Tensor:
        return self.backbone.tail(maps.contiguous(memory_format=torch.channels_last))

    @torch.no_grad()
    def embed(self, maps: Tensor) -> Tensor:
        return torch.cat([self.features(chunk) for chunk in maps.split(_CHUNK)])

    def logits(self, features: Tensor) -> Tensor:
        return LOGIT_SCALE * functional.linear(features, self.head.weight, self.head.bias)

    def reweighted(self, features: Tensor, targets: Tensor) -> Tensor:
        """Eq. 3: the logits under the prior of this labelled batch."""
        shift = logit_shift(smoothed_prior(targets.numpy(), self.classes), self.fitted_prior)
        return self.logits(features) + features.new_tensor(shift)

    def risk(self, features: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(self.reweighted(features, targets), targets)

    def refit_head(self, features: Tensor, targets: Tensor) -> None:
        """As the station does. A class with no label yet is never predicted."""
        fitted = fit_ridge(features.numpy(), targets.numpy(), self.classes)
        unseen = torch.bincount(targets, minlength=self.classes) == 0
        self.head.weight.copy_(torch.tensor(fitted.weight.T) / LOGIT_SCALE)
        self.head.bias.copy_(torch.tensor(fitted.bias) / LOGIT_SCALE - 2 * unseen)
        self.fitted_prior = smoothed_prior(targets.numpy(), self.classes)
