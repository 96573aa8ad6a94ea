"""One AGOE run: from the starting weights, through a few rounds, to a candidate.

Each run starts afresh. One that went on for ever would learn its first few events by heart, and
keep labels that have been corrected since.
"""

import logging
from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn

from edge_agoe.learn.checkpoint import RunState, load_checkpoint, unpack
from edge_agoe.learn.compute import Compute
from edge_agoe.learn.samples import Sample, TrainingSet
from edge_agoe.models.backbone import Backbone
from edge_agoe.models.manifest import with_adapted_tail
from edge_agoe.online.agoe import AGOE
from edge_agoe.online.objective import Objective
from edge_agoe.predict.originals import crop_of
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.files import StateFiles
from edge_agoe.store import Store
from edge_agoe.vision.augmentation import random_view
from edge_agoe.vision.crops import crop_input_size

log = logging.getLogger(__name__)

BATCH = 32
# A round has so many steps for each event, within these bounds.
_STEPS_AN_EVENT, _LEAST_STEPS, _MOST_STEPS = 0.125, 6, 120
_PASSES = 3  # over each view, since the frozen trunk costs twice as much as a step
_BATCHES_FOR_STATISTICS = 12

# The share of a side that a view keeps. An animal fills its crop, but may be at a frame's edge.
_LEAST_SIDE_OF_CROP, _LEAST_SIDE_OF_FRAME = 0.65, 0.9


class Run:
    """Built from the store alone, so that one made after a restart goes on exactly the same."""

    def __init__(self, store: Store, files: StateFiles, compute: Compute) -> None:
        self._store, self._files = store, files
        self._compute, self._device = compute, compute.device
        self.rollback, seed = store.models.latest_rollback(), store.rounds.seed.require()
        self._random = np.random.default_rng([seed, store.rounds.latest_id()])
        start = unpack(files.models.get(store.models.start_of_training().weights))
        self.backbone = backbone = self.backbone_of(with_adapted_tail(start))
        backbone.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        params = backbone.trained().values()
        optimizer = AGOE(params, shortest_interval=4, seed=seed, balanced=True, shrink=False)
        self.state = RunState(backbone, deepcopy(backbone), optimizer)
        if checkpoint := store.rounds.checkpoint(after=store.models.start_of_run()):
            try:
                load_checkpoint(files.checkpoints.get(checkpoint), self.state)
            except DamagedFile as damage:
                log.warning("%s This run starts again.", damage)

    def backbone_of(self, changed: dict[str, Tensor]) -> Backbone:
        models = self._store.models
        weights = unpack(self._files.models.get(models.frozen().weights))
        return Backbone(models.manifest.require(), weights | changed)

    def train(self, data: TrainingSet) -> float:
        """Run one round, and return its mean loss."""
        weights, state = data.weights, self.state
        steps = np.clip(_STEPS_AN_EVENT * weights.sum(), _LEAST_STEPS, _MOST_STEPS)
        shape = round(steps / _PASSES), BATCH
        rows = self._random.choice(len(weights), shape, p=weights / weights.sum())
        maps = torch.cat([self._views([data.samples[row] for row in few]) for few in rows])
        wanted = [
            torch.from_numpy(each[rows.flat]).float() for each in (data.targets, data.teacher)
        ]
        with torch.no_grad():
            width = self.backbone.tail(self._on_device(maps[:1])).shape[1]
        objective, losses = Objective(state.heads, data.species, width, self._device), []
        self.backbone.stages.train()
        for _ in range(_PASSES):
            for batch in self._random.permutation(len(maps)).reshape(shape):
                self._files.wait_for_inference()
                loss = partial(self._loss, objective, *(each[batch] for each in (maps, *wanted)))
                # cuDNN's fastest kernels give different sums on each run.
                with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                    losses.append(state.optimizer.step(loss))
                objective.step()
                self._average()
        self.backbone.stages.eval()
        pieces = maps[: _BATCHES_FOR_STATISTICS * BATCH].split(BATCH // self._compute.pieces)
        update_bn(map(self._on_device, pieces), state.average.stages)
        return float(np.mean(losses))

    @torch.no_grad()
    def _average(self) -> None:
        """Each step counts in proportion to its number. The early ones keep it near its start."""
        state = self.state
        state.steps += 1
        means, params = (each.trained().values() for each in (state.average, state.backbone))
        torch._foreach_lerp_(list(means), list(params), 2 / (state.steps + 2))

    def _loss(self, objective: Objective, *batch: Tensor) -> float:
        """Each piece is normalised by its own statistics."""
        total, pieces = 0.0, self._compute.pieces
        for maps, *wanted in zip(*(each.chunk(pieces) for each in batch), strict=True):
            with self._compute.precision():
                features = self.backbone.tail(self._on_device(maps)).float()
            loss = objective.loss(features, *(each.to(self._device) for each in wanted)) / pieces
            loss.backward()
            total += loss.item()
        return total

    def _views(self, samples: Sequence[Sample]) -> Tensor:
        """The frozen trunk's output for a random view of each, off the GPU."""
        self._files.wait_for_inference()
        maps, size = [], self.backbone.input_size
        for sample in samples:
            jpeg = crop_of(self._store, sample.image, sample.box)
            view = (size, _LEAST_SIDE_OF_FRAME)
            if not sample.box.is_whole:
                view = crop_input_size(size), _LEAST_SIDE_OF_CROP
            pixels = torch.from_numpy(random_view(jpeg, *view, self._random))[None]
            maps.append(self.backbone.trunk(self._on_device(pixels)).half().cpu())
        return torch.cat(maps)

    def _on_device(self, maps: Tensor) -> Tensor:
        return maps.to(self._device, torch.float32, memory_format=torch.channels_last)
