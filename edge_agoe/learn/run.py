"""One AGOE run: the PyTorch copy, its optimizer and its random state, and the steps of a round."""

import logging
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge_agoe.learn.checkpoint import load_checkpoint, unpack
from edge_agoe.learn.compute import Compute
from edge_agoe.learn.samples import Sample, TrainingSet, by_event
from edge_agoe.models.backbone import Backbone
from edge_agoe.online.agoe import AGOE
from edge_agoe.online.objective import Objective
from edge_agoe.online.ridge import Integers
from edge_agoe.predict.originals import crop_of
from edge_agoe.progress import in_batches
from edge_agoe.records.boxes import Box
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.files import StateFiles
from edge_agoe.store import Store
from edge_agoe.vision.augmentation import random_view
from edge_agoe.vision.crops import crop_input_size
from edge_agoe.vision.decode import model_input

log = logging.getLogger(__name__)

BATCH = 16
STEPS = 8  # for each 64 samples, so that a round sees each about twice

# The share of a side that a view keeps. An animal fills its crop, but may be at a frame's edge.
_LEAST_SIDE_OF_CROP, _LEAST_SIDE_OF_FRAME = 0.7, 0.9
# Outputs of the frozen trunk, off the GPU. Each is 61 KiB for MobileNetV2 at 288 pixels.
_CACHED_MAPS = 2048


class Run:
    """Built from the store alone, so that one made after a restart goes on exactly the same."""

    def __init__(self, store: Store, files: StateFiles, compute: Compute) -> None:
        self._store, self._files = store, files
        self._compute, self._device = compute, compute.device
        seed = store.rounds.seed.require()
        self._maps = lru_cache(_CACHED_MAPS)(self._plain_maps)
        self.rollback = store.models.latest_rollback()
        weights: dict[str, Tensor] = {}
        for model in (store.models.frozen(), store.models.latest_candidate()):
            weights |= unpack(files.models.get(model.weights))
        self.backbone = Backbone(store.models.manifest.require(), weights)
        self.backbone.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        params = self.backbone.trained().values()
        self.optimizer = AGOE(params, shortest_interval=4, seed=seed, balanced=True)
        self.random = np.random.default_rng(seed)
        if point := store.rounds.resume_point(self.rollback):
            self.random.bit_generator.state = point.random_state
            try:
                data = files.checkpoints.get(point.checkpoint)
            except DamagedFile as damage:
                log.warning("%s Training goes on from the last candidate.", damage)
            else:
                load_checkpoint(data, self.backbone, self.optimizer)

    def train(self, training_set: TrainingSet) -> float:
        """Run one round, and return its mean loss."""
        samples, events = training_set.samples, training_set.events
        features = self.embed(samples)
        objective = Objective(features, events, training_set.targets, training_set.teacher)
        losses, chances = [], by_event(events)
        for _ in range(STEPS * max(1, len(samples) // 64)):
            self._files.wait_for_inference()
            rows = self.random.choice(len(samples), BATCH, p=chances)
            maps = torch.cat([self._view_maps(samples[row]) for row in rows])
            # cuDNN's fastest kernels give different sums on each run.
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                losses.append(self.optimizer.step(partial(self._loss, objective, maps, rows)))
        return float(np.mean(losses))

    @torch.no_grad()
    def embed(self, samples: Sequence[Sample]) -> Tensor:
        """As the backbone would now, if it served."""
        features = []
        for few in in_batches(samples, BATCH // self._compute.pieces):
            self._files.wait_for_inference()
            features.append(self._tail(torch.cat([self._maps(s.image, s.box) for s in few])))
        return torch.cat(features)

    def _loss(self, objective: Objective, maps: Tensor, rows: Integers) -> float:
        """The pieces' losses add up to the batch's, as far as the features have one length."""
        total = 0.0
        for places in np.array_split(np.arange(len(rows)), self._compute.pieces):
            loss = objective.loss(self._tail(maps[places]), rows[places]) * len(places) / len(rows)
            loss.backward()
            total += loss.item()
        return total

    def _tail(self, maps: Tensor) -> Tensor:
        inputs = maps.to(self._device, torch.float32, memory_format=torch.channels_last)
        with self._compute.precision():
            return self.backbone.tail(inputs).float()

    def _view_maps(self, sample: Sample) -> Tensor:
        least = _LEAST_SIDE_OF_FRAME if sample.box.is_whole else _LEAST_SIDE_OF_CROP
        jpeg, size = self._picture(sample.image, sample.box)
        return self._trunk(random_view(jpeg, size, least, self.random))

    def _plain_maps(self, image: int, box: Box) -> Tensor:
        return self._trunk(model_input(*self._picture(image, box)))

    def _trunk(self, pixels: NDArray[np.float32]) -> Tensor:
        # One image at a time: in a batch, the rounding would depend on what else was cached.
        batch = torch.from_numpy(pixels)[None].to(self._device, memory_format=torch.channels_last)
        return self.backbone.trunk(batch).half().cpu()

    def _picture(self, image: int, box: Box) -> tuple[bytes, int]:
        """A JPEG, and the size at which the backbone sees it."""
        size = self.backbone.input_size
        return crop_of(self._store, image, box), size if box.is_whole else crop_input_size(size)
