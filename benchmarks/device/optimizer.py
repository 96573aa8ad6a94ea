"""AGOE beside plain SGD: the time of a step, and the peak of all the tensors' memory."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import torch
import torchvision
from torch import Tensor
from torch.nn import functional
from torch.optim.optimizer import Optimizer

from benchmarks.device.figure import Figure
from benchmarks.scale import Scale
from edge_agoe.learn.compute import Compute
from edge_agoe.learn.run import Run
from edge_agoe.learn.samples import TrainingSet, training_set
from edge_agoe.online.agoe import AGOE
from edge_agoe.online.penalty import scale_free_loss
from edge_agoe.predict.memory import replay_memory
from edge_agoe.station.state import Station

Kind = Callable[[Iterable[Tensor]], Optimizer]
Work = Callable[[], object]


class PlainSGD(torch.optim.SGD):
    """With no momentum, and so no state. It clears the gradients itself, as AGOE does."""

    def step(self, closure: Any = None) -> Any:
        self.zero_grad()
        return super().step(closure)


def measure_optimizer(station: Station, scale: Scale) -> Iterator[Figure]:
    jobs: list[tuple[str, Callable[[Kind], Work], int]] = [
        ("the whole MobileNetV2", partial(_whole_network, scale.round_size), 12 * scale.turns),
        (
            "the station's round",
            partial(_station_round, station, _training_set(station)),
            2 * scale.turns,
        ),
    ]
    for name, prepare, turns in jobs:
        lean, plain = (peak_bytes(partial(prepare, kind)) for kind in (AGOE, PlainSGD))
        yield Figure(f"AGOE over SGD on {name}, peak memory", lean / plain, 1.05)
        pair = [prepare(kind) for kind in (AGOE, PlainSGD)]
        seconds = [[_seconds(work) for work in pair] for _ in range(turns + 1)][1:]
        ratio = statistics.median(lean / plain for lean, plain in seconds)
        yield Figure(f"AGOE over SGD on {name}, time", ratio, 1.15)
    optimizer = AGOE(parameters := list(torchvision.models.mobilenet_v2().parameters()))
    held = sum(tensor.nbytes for state in optimizer.state.values() for tensor in state.values())
    yield Figure("AGOE's state over its parameters", held / sum(p.nbytes for p in parameters), 1.25)


def _whole_network(batch: int, kind: Kind) -> Work:
    """SGD has plain cross-entropy, so the penalty counts against AGOE too."""
    torch.manual_seed(0)
    body, head = torchvision.models.mobilenet_v2().features, torch.nn.Linear(1280, 10)
    pixels, targets = torch.randn(batch, 3, 32, 32), torch.randint(10, (batch,))
    optimizer = kind([*body.parameters(), *head.parameters()])

    def closure() -> float:
        logits = head(features := body(pixels).mean(dim=(2, 3)))
        if kind is AGOE:
            loss = scale_free_loss(logits, features, targets)
        else:
            loss = functional.cross_entropy(logits, targets)
        loss.backward()
        return loss.item()

    return partial(optimizer.step, closure)


def _station_round(station: Station, data: TrainingSet, kind: Kind) -> Work:
    run = Run(station.store, station.files, Compute(torch.device("cpu")))
    if kind is not AGOE:
        run.state.optimizer = kind(run.backbone.trained().values())  # type: ignore[assignment]
    return partial(run.train, data)


def _training_set(station: Station) -> TrainingSet:
    store = station.store
    examples = replay_memory(store, station.settings.memory_size)[:64]
    return training_set(store, examples, ())


def peak_bytes(prepare: Callable[[], Work]) -> int:
    """Exact, from the allocator's own records. A process's peak would add the libraries to both."""
    gc.collect()
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work = prepare()
        gc.collect()
        work()
        work()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return int(max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")))


def _seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
