"""A card of full-size JPEGs through `watch --once`, beside the loops that one would write.

The loops decode at full size, use every core and exclude start-up. The peers are the networks of
MegaDetector v1000-spruce and v5a, each followed by SpeciesNet's, in PyTorch. Random weights take
the same time as trained ones, and their boxes are not suppressed.
"""

import hashlib
import io
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import onnxruntime
import torch

from benchmarks.device import loops, yolov5
from benchmarks.device.figure import Figure
from benchmarks.device.processes import seconds_for
from benchmarks.scale import Scale
from edge_agoe.learn.checkpoint import unpack
from edge_agoe.models.architectures.yolox import Yolox
from edge_agoe.models.backbone import Backbone
from edge_agoe.models.detector_files import default_checkpoint
from edge_agoe.station.state import Station
from edge_agoe.vision.decode import decode
from edge_agoe.workers import workers

log = logging.getLogger(__name__)

# The loops keep nothing from one image to the next, so a part of the card gives their rate.
_LOOP_SHARE = 16

NewStation = Callable[[], Station]


@dataclass(frozen=True, order=True)
class Pace:
    rate: float  # images a second
    cpu: float  # seconds for 1,000 images, in all threads and child processes

    @classmethod
    def of(cls, images: int, work: Callable[[], object]) -> "Pace":
        start, used = time.perf_counter(), sum(os.times()[:4])
        work()
        seconds = time.perf_counter() - start
        return cls(images / seconds, 1000 * (sum(os.times()[:4]) - used) / images)

    def figures(self, name: str) -> list[Figure]:
        return [
            Figure(f"{name}, images/s", self.rate),
            Figure(f"{name}, CPU seconds for 1,000 images", self.cpu),
        ]


def measure_ingest(
    stations: Mapping[str, NewStation], paths: Sequence[Path], scale: Scale
) -> Iterator[Figure]:
    """With no detector. The loops' start-up is not counted, and the station's is."""
    station, few = next(iter(stations.values()))(), paths[: max(1, len(paths) // _LOOP_SHARE)]
    backbone = _backbone(station)
    onnx = station.files.models.get(station.store.models.frozen().onnx)
    session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
    side, plain = backbone.input_size, "Pillow and torch in a loop"

    def step(path: Path) -> object:
        return session.run(None, {"pixels": loops.pixels(loops.opened(path), side, side).numpy()})

    watches = {f"watch --once with {n}": partial(_watch, new, paths) for n, new in stations.items()}
    others = {
        plain: partial(in_a_loop, few, loops.classifying(backbone, side)),
        "Pillow and ONNX Runtime in a loop": partial(in_a_loop, few, step),
        "The station's reading, hashing and decoding alone": partial(
            Pace.of, len(few), lambda: list(workers.map(_read, few))
        ),
    }
    for name, pace in (paces := _in_turns(others | watches, scale.turns)).items():
        yield from pace.figures(name)
        if name in watches:
            yield Figure(f"{name}, times the torch loop", pace.rate / paces[plain].rate, at_least=5)


def measure_detecting(new: NewStation, paths: Sequence[Path], scale: Scale) -> Iterator[Figure]:
    """With the default detector, beside the same networks in a loop and two peers' networks."""
    tensors = torch.load(io.BytesIO(default_checkpoint()), "cpu", weights_only=True)["model"]
    few, ours = paths[: max(1, len(paths) // _LOOP_SHARE)], "watch --once with the detector"
    same = loops.detecting(Yolox(tensors), _backbone(new()))
    spruce, v5a = map(
        loops.with_speciesnet, (yolov5.small(), yolov5.extra_large()), scale.peer_sides
    )
    others = {
        "The same two networks in a loop": (partial(in_a_loop, few, same), 3),
        "Spruce and SpeciesNet": (partial(in_a_loop, few[:26], spruce), 8),
        "v5a and SpeciesNet": (partial(in_a_loop, few[:4], v5a), None),
    }
    runs = {name: run for name, (run, _) in others.items()}
    paces = _in_turns({ours: partial(_watch, new, paths)} | runs, scale.turns)
    yield from paces[ours].figures(ours)
    for name, (_, target) in others.items():
        yield from paces[name].figures(name)
        speed_up = paces[ours].rate / paces[name].rate
        yield Figure(f"{name}: the station's speed-up", speed_up, at_least=target)


def _in_turns(runs: Mapping[str, Callable[[], Pace]], turns: int) -> dict[str, Pace]:
    """Each one's median, since a shared machine's speed can change by a fifth in a minute."""
    seen: dict[str, list[Pace]] = {name: [] for name in runs}
    for _, name in product(range(turns), runs):
        seen[name].append(runs[name]())
        log.info("%s: %.2f images a second", name, seen[name][-1].rate)
    return {name: sorted(paces)[turns // 2] for name, paces in seen.items()}


def _backbone(station: Station) -> Backbone:
    models = station.store.models
    weights = unpack(station.files.models.get(models.frozen().weights))
    return Backbone(models.manifest.require(), weights)


def _watch(new: NewStation, paths: Sequence[Path]) -> Pace:
    station = new()
    before, command = station.store.images.counts().images, ("watch", paths[0].parent, "--once")
    pace = Pace.of(len(paths), lambda: seconds_for(station, *command, "--no-learn"))
    counts = station.store.images.counts()
    assert (counts.images - before, counts.failed) == (len(paths), 0)
    return pace


@torch.inference_mode()
def in_a_loop(paths: Sequence[Path], step: loops.Step) -> Pace:
    """It has every core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    step(paths[0])
    pace = Pace.of(len(paths), lambda: list(map(step, paths)))
    torch.set_num_threads(threads)
    return pace


def _read(path: Path) -> None:
    data = path.read_bytes()
    hashlib.sha256(data)
    decode(data)
