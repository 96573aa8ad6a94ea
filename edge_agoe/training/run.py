"""One AGOE run: the PyTorch copy, its optimizer and its random state, and the steps of a round."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from edge_agoe.online.agoe import AGOE
from edge_agoe.online.penalty import scale_free_loss
from edge_agoe.online.prior import logit_shift, smoothed_prior
from edge_agoe.online.ridge import Integers, LinearHead
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.files import StateFiles
from edge_agoe.store import Store
from edge_agoe.training.checkpoint import load_checkpoint, unpack
from edge_agoe.training.compute import Compute
from edge_agoe.training.schedule import STEPS, draw_batch
from edge_agoe.vision.backbone import Backbone
from edge_agoe.vision.decode import model_input

log = logging.getLogger(__name__)

# Outputs of the frozen trunk, off the GPU. Each is 61 KiB for MobileNetV2 at 288 pixels.
_CACHED_MAPS = 2048


@dataclass(frozen=True)
class TrainingSet:
    """What a round draws on. `fresh` holds the places of the new labels in the other two."""

    images: Integers
    targets: Integers
    fresh: Sequence[int]
    head: LinearHead


class Run:
    """Built from the store alone, so that one made after a restart goes on exactly the same."""

    def __init__(self, store: Store, files: StateFiles, compute: Compute) -> None:
        self._copies, self._files = store.copies, files
        self._compute, self._device = compute, compute.device
        seed = store.rounds.seed.require()
        self._maps = lru_cache(_CACHED_MAPS)(self._trunk_maps)
        self.rollback = store.models.latest_rollback()
        weights: dict[str, Tensor] = {}
        for model in (store.models.frozen(), store.models.latest_candidate()):
            weights |= unpack(files.models.get(model.weights))
        self.backbone = Backbone(store.models.manifest.require(), weights)
        self.backbone.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = AGOE(self.backbone.trained().values(), seed=seed)
        self.random = np.random.default_rng(seed)
        if point := store.rounds.resume_point(self.rollback):
            self.random.bit_generator.state = point.random_state
            try:
                data = files.checkpoints.get(point.checkpoint)
            except DamagedFile as damage:
                log.warning("%s Training goes on from the last candidate.", damage)
            else:
                load_checkpoint(data, self.backbone, self.optimizer)

    def train(self, training_set: TrainingSet) -> tuple[float, set[int]]:
        """Run one round. Returns its mean loss, and the images that it took gradients on."""
        classes = len(training_set.head.bias)
        fitted = smoothed_prior(training_set.targets, classes)
        weight = torch.tensor(training_set.head.weight, device=self._device)
        losses, used = [], set()
        for _ in range(STEPS):
            with self._files.inference_lock():
                pass  # classification goes first, on a GPU too, where no priority would see to it
            rows = draw_batch(self.random, training_set.targets, training_set.fresh)
            images, targets = training_set.images[rows].tolist(), training_set.targets[rows]
            flips = (self.random.random(len(rows)) < 0.5).tolist()
            maps = torch.cat([self._maps(*key) for key in zip(images, flips, strict=True)])
            # Eq. 3: the head was fitted under the memory's prior, and this batch has its own.
            shift = logit_shift(smoothed_prior(targets, classes), fitted)
            bias = weight.new_tensor(training_set.head.bias + shift)
            closure = partial(self._loss, maps, torch.from_numpy(targets), weight, bias)
            # cuDNN's fastest kernels give different sums on each run.
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                losses.append(self.optimizer.step(closure))
            used.update(images)
        return float(np.mean(losses)), used

    def _loss(self, maps: Tensor, targets: Tensor, weight: Tensor, bias: Tensor) -> float:
        """The features all have one length, so the pieces' losses add up to the batch's."""
        total, pieces = 0.0, self._compute.pieces
        for few, truth in zip(maps.chunk(pieces), targets.chunk(pieces), strict=True):
            inputs = few.to(self._device, torch.float32, memory_format=torch.channels_last)
            with self._compute.precision():
                features = self.backbone.tail(inputs).float()
            loss = scale_free_loss(features @ weight + bias, features, truth.to(self._device))
            loss = loss * (len(truth) / len(targets))
            loss.backward()
            total += loss.item()
        return total

    def _trunk_maps(self, image: int, flip: bool) -> Tensor:
        # One image at a time: in a batch, the rounding would depend on what else was cached.
        pixels = model_input(self._copies.of(image), self.backbone.input_size)
        batch = torch.from_numpy(pixels)[None].to(self._device)
        return self.backbone.trunk(batch.flip(3) if flip else batch).half().cpu()
