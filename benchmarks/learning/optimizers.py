"""AGOE beside Adam and OGD, on the station's own rounds and with no gate."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import count
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer

from benchmarks.device.optimizer import PlainSGD, peak_bytes
from benchmarks.report import Results
from benchmarks.search import FACTOR
from edge_agoe.learn.compute import Compute
from edge_agoe.learn.run import Run
from edge_agoe.learn.samples import Sample, training_set
from edge_agoe.models.backbone import Backbone
from edge_agoe.models.heads.head import classes
from edge_agoe.online.ridge import Floats, fit_ridge
from edge_agoe.online.views import join
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.heads import labelled_set
from edge_agoe.predict.memory import replay_memory
from edge_agoe.predict.originals import crop_of
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.station.state import Station
from edge_agoe.vision.crops import crop_input_size
from edge_agoe.vision.decode import model_input

log = logging.getLogger(__name__)

Make = Callable[[Iterable[Tensor], float], Optimizer]


class _Adam(torch.optim.Adam):
    def step(self, closure: Any = None) -> Any:
        self.zero_grad()
        return super().step(closure)


class _Ogd(PlainSGD):
    """With gradients clipped to norm 1, as AGOE's are."""

    def step(self, closure: Any = None) -> Any:
        def clipped() -> Any:
            loss = closure()
            torch.nn.utils.clip_grad_norm_(self.param_groups[0]["params"], 1.0)
            return loss

        return super().step(clipped)


# Each has the middle one of its step sizes. AGOE has none, and is the station's own.
CONTENDERS: dict[str, tuple[Make | None, float]] = {
    "AGOE": (None, 0),
    "Adam": (_Adam, 1e-3),
    "OGD": (_Ogd, 1.0),
}


def compare_optimizers(station: Station, rounds: int, seeds: int, reach: int) -> Results:
    """Every image has its label. A run learns from the first two thirds, and the rest are judged.

    The step size is the best on seed 0 of those within `reach` factors of three, which favours it.
    """
    trials, rows = _Trials(station, rounds), defaultdict[str, dict[str, list[float]]](dict)
    rows["No rounds"]["Error, %"] = [trials.error(trials.labelled.features)]
    for name, (make, middle) in CONTENDERS.items():
        error = cache(partial(trials.after_rounds, make))
        rate = min(
            {middle * FACTOR**n for n in range(-reach, reach + 1)}, key=lambda r: error(r, 0)
        )
        rows[name]["Error, %"] = [error(rate, seed) for seed in range(seeds)]
        rows[name]["Peak of tensors, MiB"] = [trials.peak(make, rate) / 2**20]
        if rate:
            rows[name]["Step size × 1,000"] = [1000 * rate]
        log.info("%s: %s", name, rows[name])
    return rows


class _Trials:
    """The trunk is frozen, and a seed gives the same views, so its outputs are made only once."""

    def __init__(self, station: Station, rounds: int) -> None:
        self._station, self._rounds, store = station, rounds, station.store
        memory = replay_memory(store, station.settings.memory_size)
        embeddings = EmbeddingCache(store, station.load_encoder)
        self.labelled = labelled_set(store, embeddings, store.models.frozen(), memory)
        events = list(dict.fromkeys(example.event for example in self.labelled.examples))
        self._judged = set(events[2 * len(events) // 3 :])
        self._is_judged = np.isin([each.event for each in self.labelled.examples], [*self._judged])
        self._data = training_set(store, memory, self._judged)
        self._views: dict[tuple[int, int], tuple[Tensor, Any]] = {}
        self._maps = cache(partial(self._plain_maps, self._run(None, 0, 0).backbone))

    def after_rounds(self, make: Make | None, rate: float, seed: int) -> float:
        run, batches = self._run(make, rate, seed), count()
        make_views, generator = run._views, run._random.bit_generator

        def views(samples: Sequence[Sample]) -> Tensor:
            if (key := (seed, next(batches))) not in self._views:
                self._views[key] = make_views(samples), generator.state
            maps, generator.state = self._views[key]
            return maps

        with patch.object(run, "_views", views):
            for _ in range(self._rounds):
                run.train(self._data)
        images, boxes = [each.image for each in self.labelled.examples], self.labelled.boxes

        candidate = run.backbone_of(run.state.average.as_adapted_tail())

        @torch.no_grad()
        def embed(image: int, box: Box) -> Floats:
            features: Floats = candidate.embed(self._maps(image, box).float())[0].numpy()
            return features

        rows = [embed(image, WHOLE) for image in images]
        if boxes:
            own = zip(rows, images, boxes, strict=True)
            rows = [join(f, f if box.is_whole else embed(i, box), box) for f, i, box in own]
        error = self.error(np.array(rows))
        log.info("Step size %g, seed %d: %.1f%%.", rate, seed, error)
        return error

    def error(self, features: Floats) -> float:
        (species, targets), judged = classes(self.labelled.examples), self._is_judged
        head = fit_ridge(features[~judged], targets[~judged], len(species))
        return float(100 * np.mean(head.logits(features[judged]).argmax(axis=1) != targets[judged]))

    def peak(self, make: Make | None, rate: float) -> int:
        few = training_set(self._station.store, self.labelled.examples[:48], ())
        return peak_bytes(lambda: partial(self._run(make, rate, 0).train, few))

    def _plain_maps(self, backbone: Backbone, image: int, box: Box) -> Tensor:
        size = backbone.input_size if box.is_whole else crop_input_size(backbone.input_size)
        pixels = model_input(crop_of(self._station.store, image, box), size)
        return backbone.trunk(torch.from_numpy(pixels)[None]).half()

    def _run(self, make: Make | None, rate: float, seed: int) -> Run:
        store = self._station.store
        store.rounds.seed.set(seed)
        run = Run(store, self._station.files, Compute(torch.device("cpu")))
        if make:
            run.state.optimizer = make(run.backbone.trained().values(), rate)  # type: ignore[assignment]
        return run
