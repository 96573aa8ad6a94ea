"""The offline stage: the network that a stream starts from, and its trunk's outputs."""

import copy
import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.data import Data, Pictures, event_rounds
from benchmarks.network import Network, Samples
from benchmarks.scale import Scale
from edge_agoe.models.backbone import Backbone
from edge_agoe.models.weights import read_weights
from edge_agoe.online.prior import smoothed_prior
from edge_agoe.replay.protocol import offline_stage
from edge_agoe.vision.decode import model_input

log = logging.getLogger(__name__)

PIXELS = 32  # the paper's, for its benchmark sets
OFFLINE_SHARE = 0.2
_BATCH = 64
_RATE = 1e-3


@dataclass(frozen=True)
class Task:
    data: Data
    scale: Scale
    network: Network
    samples: Samples
    offline: int  # the first so many samples

    @cached_property
    def hindsight(self) -> Network:
        """The tail and the head, trained on every sample that any stream can show."""
        torch.manual_seed(0)
        network, samples = copy.deepcopy(self.network), self.samples
        epochs = math.ceil(self.scale.offline_epochs / 2)
        fit = partial(
            train, network, network.trained(), network.features, samples.maps, samples.targets
        )
        if self.data.is_camera:
            network.refit_head(network.embed(samples.maps), samples.targets)
            fit(epochs, _RATE / 10)  # the full rate wrecks weights that were never fine-tuned
            network.refit_head(network.embed(samples.maps), samples.targets)
        else:
            fit(epochs)
        return network


def prepare(pictures: Pictures, weights: Path, scale: Scale) -> Task:
    """A camera starts as a station does. Other sets start as in the paper, from a fine-tuning."""
    torch.manual_seed(0)
    start, size = read_weights(weights), scale.camera_pixels if pictures.is_camera else PIXELS
    backbone = Backbone(replace(start.manifest, input_size=size), start.tensors)
    network = Network(backbone, backbone(torch.zeros(1, 3, 32, 32)).shape[1], len(pictures.classes))
    network.to(memory_format=torch.channels_last)
    pixels = torch.from_numpy(np.stack([model_input(each, size) for each in pictures.copies]))
    targets, turns = torch.from_numpy(pictures.targets), torch.randint(4, (len(pixels),))
    if pictures.is_camera:
        rounds = event_rounds(pictures.events)
        offline = sum(map(len, rounds[: offline_stage(len(rounds))]))
    else:
        offline = round(OFFLINE_SHARE * len(pixels))
        _fine_tune(network, pixels[:offline], targets[:offline], scale.offline_epochs)
    log.info("Running the trunk on %d images.", len(pixels))
    turned = torch.stack([x.rot90(int(n), (1, 2)) for x, n in zip(pixels, turns, strict=True)])
    samples = Samples(_trunk(backbone, pixels), targets, _trunk(backbone, turned), turns)
    if pictures.is_camera:
        network.refit_head(network.embed(samples.maps[:offline]), targets[:offline])
    return Task(pictures, scale, network, samples, offline)


def _fine_tune(network: Network, pixels: Tensor, targets: Tensor, epochs: int) -> None:
    """The whole network, batch norm included: ImageNet's statistics are not those of 32 pixels."""
    depthwise = {
        module.weight
        for module in network.modules()
        if isinstance(module, nn.Conv2d) and module.groups > 1
    }
    params = [param for param in network.backbone.parameters() if param not in depthwise]
    train(network.train(), params, network.backbone, pixels, targets, epochs)
    network.eval()
    network.fitted_prior = smoothed_prior(targets.numpy(), network.classes)


def train(
    network: Network,
    params: Iterable[nn.Parameter],
    features: Callable[[Tensor], Tensor],
    inputs: Tensor,
    targets: Tensor,
    epochs: int,
    rate: float = _RATE,
) -> None:
    """AdamW on `params` and the head, over one cycle of its rate."""
    trained = [*params, *network.head.parameters()]
    frozen = [param.requires_grad_(True) for param in trained if not param.requires_grad]
    batches = max(1, len(targets) // _BATCH)
    optimizer = torch.optim.AdamW(trained, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, epochs * batches + 1)
    for epoch in range(epochs):
        log.info("Offline epoch %d of %d, on %d samples.", epoch + 1, epochs, len(targets))
        for rows in torch.randperm(len(targets)).tensor_split(batches):
            logits = network.logits(features(inputs[rows]))
            functional.cross_entropy(logits, targets[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    for param in frozen:
        param.requires_grad_(False)


@torch.no_grad()
def _trunk(backbone: Backbone, pixels: Tensor) -> Tensor:
    return torch.cat([backbone.trunk(chunk) for chunk in pixels.split(_BATCH)])
