"""One AGOE run: the PyTorch copy, its optimizer and its random state, and the steps of a round."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from edge_agoe.boxes import WHOLE, Box
from edge_agoe.online.agoe import AGOE
from edge_agoe.online.penalty import scale_free_loss
from edge_agoe.online.prior import logit_shift, smoothed_prior
from edge_agoe.online.ridge import Integers, LinearHead
from edge_agoe.online.views import FRAME_WEIGHT, mixture
from edge_agoe.serving.originals import crop_of
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.files import StateFiles
from edge_agoe.store import Store
from edge_agoe.training.checkpoint import load_checkpoint, unpack
from edge_agoe.training.compute import Compute
from edge_agoe.training.schedule import STEPS, draw_batch
from edge_agoe.vision.backbone import Backbone
from edge_agoe.vision.crops import crop_input_size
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
    boxes: Sequence[Box] = ()  # one for each image, if the head reads crops


@dataclass(frozen=True)
class Batch:
    """The trunk's maps. A row with no box has no crop."""

    frames: Tensor
    targets: Tensor
    crops: Mapping[int, Tensor]  # by row
    mixtures: Tensor | None  # a pair for each row, or None if the head reads no crops


class Run:
    """Built from the store alone, so that one made after a restart goes on exactly the same."""

    def __init__(self, store: Store, files: StateFiles, compute: Compute) -> None:
        self._store, self._files = store, files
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
            batch, targets = self._batch(training_set, rows), training_set.targets[rows]
            # Eq. 3: the head was fitted under the memory's prior, and this batch has its own.
            shift = logit_shift(smoothed_prior(targets, classes), fitted)
            bias = weight.new_tensor(training_set.head.bias + shift)
            closure = partial(self._loss, batch, weight, bias)
            # cuDNN's fastest kernels give different sums on each run.
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                losses.append(self.optimizer.step(closure))
            used.update(training_set.images[rows].tolist())
        return float(np.mean(losses)), used

    def _batch(self, training_set: TrainingSet, rows: Integers) -> Batch:
        images = training_set.images[rows].tolist()
        flips = (self.random.random(len(rows)) < 0.5).tolist()
        boxes = [training_set.boxes[row] for row in rows] if training_set.boxes else []
        return Batch(
            torch.cat([self._maps(*key, WHOLE) for key in zip(images, flips, strict=True)]),
            torch.from_numpy(training_set.targets[rows]),
            {
                row: self._maps(images[row], flips[row], box)
                for row, box in enumerate(boxes)
                if not box.is_whole
            },
            torch.tensor(list(map(mixture, boxes))) if boxes else None,
        )

    def _loss(self, batch: Batch, weight: Tensor, bias: Tensor) -> float:
        """The pieces' losses add up to the batch's, as far as the features have one length."""
        total = 0.0
        for rows in torch.arange(len(batch.targets)).chunk(self._compute.pieces):
            features, truth = self._features(batch, rows), batch.targets[rows].to(self._device)
            loss = scale_free_loss(features @ weight + bias, features, truth)
            loss = loss * (len(rows) / len(batch.targets))
            loss.backward()
            total += loss.item()
        return total

    def _features(self, batch: Batch, rows: Tensor) -> Tensor:
        """As `online.views.join` makes them."""
        frames = self._tail(batch.frames[rows])
        if batch.mixtures is None:
            return frames
        crops, own = frames.clone(), [row for row in rows.tolist() if row in batch.crops]
        if own:
            places = torch.tensor(own) - rows[0]
            crops[places] = self._tail(torch.cat([batch.crops[row] for row in own]))
        of_crop, of_frame = batch.mixtures[rows].to(crops).split(1, dim=1)
        return torch.cat([FRAME_WEIGHT * frames, of_crop * crops + of_frame * frames], dim=1)

    def _tail(self, maps: Tensor) -> Tensor:
        inputs = maps.to(self._device, torch.float32, memory_format=torch.channels_last)
        with self._compute.precision():
            return self.backbone.tail(inputs).float()

    def _trunk_maps(self, image: int, flip: bool, box: Box) -> Tensor:
        # One image at a time: in a batch, the rounding would depend on what else was cached.
        size = self.backbone.input_size
        if box.is_whole:
            pixels = model_input(self._store.copies.of(image), size)
        else:
            pixels = model_input(crop_of(self._store, image, box), crop_input_size(size))
        batch = torch.from_numpy(pixels)[None].to(self._device)
        return self.backbone.trunk(batch.flip(3) if flip else batch).half().cpu()
