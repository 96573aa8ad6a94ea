"""AGOE beside Adam and OGD, on the station's own rounds and with no gate."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer

from benchmarks.device.optimizer import PlainSGD, peak_bytes
from benchmarks.report import Results
from benchmarks.search import best_rate
from edge_agoe.learn.compute import Compute
from edge_agoe.learn.run import Run
from edge_agoe.learn.samples import Sample, draw_training_set
from edge_agoe.models.heads.head import Head, Labelled
from edge_agoe.online.views import join
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.heads import labelled_set
from edge_agoe.predict.memory import replay_memory
from edge_agoe.records.examples import Example
from edge_agoe.station.state import Station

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


# Each has the step size that its search starts from. AGOE has none, and is the station's own.
CONTENDERS: dict[str, tuple[Make | None, float]] = {
    "AGOE": (None, 0),
    "Adam": (_Adam, 5e-4),
    "OGD": (_Ogd, 0.1),
}


def compare_optimizers(station: Station, rounds: int, seeds: int, longest_search: int) -> Results:
    """Every image has its label. Rounds learn from every other event, and the rest are judged.

    Odd seeds swap the two halves. A step size is searched on seed 0, which favours it.
    """
    trials, rows = _Trials(station, rounds), defaultdict[str, dict[str, list[float]]](dict)
    rows["No rounds"]["Error, %"] = [trials.error(trials.labelled, seed) for seed in range(seeds)]
    for name, (make, start) in CONTENDERS.items():
        error = cache(partial(trials.after_rounds, make))
        rate = best_rate(partial(error, seed=0), start, longest_search if start else 0)
        rows[name]["Error, %"] = [error(rate, seed=seed) for seed in range(seeds)]
        rows[name]["Peak of tensors, MiB"] = [trials.peak(make, rate) / 2**20]
        if rate:
            rows[name]["Step size × 1,000"] = [1000 * rate]
        log.info("%s: %s", name, rows[name])
    return rows


class _Trials:
    def __init__(self, station: Station, rounds: int) -> None:
        self._station, self._rounds, store = station, rounds, station.store
        self._memory = replay_memory(store, station.settings.memory_size)
        embeddings = EmbeddingCache(store, station.load_encoder)
        self.labelled = labelled_set(store, embeddings, store.models.frozen(), self._memory)
        self._maps = cache(self._run(None, 0, 0)._plain_maps)  # the trunk is the same in every run

    def after_rounds(self, make: Make | None, rate: float, seed: int) -> float:
        run = self._run(make, rate, seed)
        run._maps, half = self._maps, self._half(seed)
        for _ in range(self._rounds):
            run.train(draw_training_set(self._station.store, half, (), run.random))
        features = run.embed([Sample(e.image, e.event) for e in self._memory]).numpy()
        if boxes := self.labelled.boxes:
            crops = (
                Sample(e.image, e.event, box) for e, box in zip(self._memory, boxes, strict=True)
            )
            own = (None if each.box.is_whole else run.embed([each])[0].numpy() for each in crops)
            rows = zip(features, own, boxes, strict=True)
            features = np.array([join(f, f if c is None else c, box) for f, c, box in rows])
        error = self.error(replace(self.labelled, features=features), seed)
        log.info("Step size %g, seed %d: %.1f%%.", rate, seed, error)
        return error

    def error(self, labelled: Labelled, seed: int) -> float:
        trained = {example.event for example in self._half(seed)}
        head = Head(replace(labelled, trained=trained), self._station.store.labels.species_counts())
        assert head.held_out
        judged = {example.label for example in self._memory if example.event not in trained}
        return float(100 * head.held_out.of_labels(judged).errors().mean())

    def peak(self, make: Make | None, rate: float) -> int:
        few = self._half(0)[:48]
        training_set = draw_training_set(self._station.store, few, (), np.random.default_rng(0))
        return peak_bytes(lambda: partial(self._run(make, rate, 0).train, training_set))

    def _half(self, seed: int) -> list[Example]:
        return [example for example in self._memory if example.event % 2 == seed % 2]

    def _run(self, make: Make | None, rate: float, seed: int) -> Run:
        store = self._station.store
        with store.transaction():
            store.rounds.seed.set(seed)
        run = Run(store, self._station.files, Compute(torch.device("cpu")))
        if make:
            run.optimizer = make(run.backbone.trained().values(), rate)  # type: ignore[assignment]
        return run
