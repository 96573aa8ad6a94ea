"""A card of full-size JPEGs through `watch --once`, beside the loops that one would write."""

import hashlib
import io
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
import torch

from benchmarks.device import loops, yolov5
from benchmarks.device.figure import Figure
from benchmarks.device.processes import seconds_for
from benchmarks.scale import Scale
from edge_agoe.station.state import Station
from edge_agoe.training.checkpoint import unpack
from edge_agoe.vision.backbone import Backbone
from edge_agoe.vision.decode import decode
from edge_agoe.vision.detector_files import default_checkpoint
from edge_agoe.vision.yolox import Yolox
from edge_agoe.workers import workers

# The loops keep nothing from one image to the next, so a part of the card gives their rate.
_LOOP_SHARE = 16


@dataclass(frozen=True)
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


def measure_ingest(stations: Mapping[str, Station], paths: Sequence[Path]) -> Iterator[Figure]:
    """With no detector. The loops' start-up is not counted, and the station's is."""
    station, few = next(iter(stations.values())), paths[: max(1, len(paths) // _LOOP_SHARE)]
    backbone, onnx = (
        _backbone(station),
        station.files.models.get(station.store.models.frozen().onnx),
    )
    side = backbone.input_size
    plain = _loop(few, loops.classifying(backbone, side))
    yield from plain.figures("Pillow and torch in a loop")
    session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])

    def step(path: Path) -> object:
        return session.run(None, {"pixels": loops.pixels(loops.opened(path), side, side).numpy()})

    yield from _loop(few, step).figures("Pillow and ONNX Runtime in a loop")
    reading = Pace.of(len(few), lambda: list(workers.map(_read, few)))
    yield from reading.figures("The station's reading, hashing and decoding alone")
    for name, station in stations.items():
        yield from (ours := _watch(station, paths)).figures(name := f"watch --once with {name}")
        yield Figure(f"{name}, times the torch loop", ours.rate / plain.rate, at_least=5)


def measure_detecting(station: Station, paths: Sequence[Path], scale: Scale) -> Iterator[Figure]:
    """With the default detector, beside the same networks in a loop and two peers' networks."""
    tensors = torch.load(io.BytesIO(default_checkpoint()), "cpu", weights_only=True)["model"]
    few = paths[: max(1, len(paths) // _LOOP_SHARE)]
    ours = _watch(station, paths)
    yield from ours.figures("watch --once with the detector")
    others = (
        ("The same two networks in a loop", loops.detecting(Yolox(tensors), _backbone(station)), 3),
        ("Spruce and SpeciesNet", loops.with_speciesnet(yolov5.small(), scale.peer_sides[0]), 8),
        (
            "v5a and SpeciesNet",
            loops.with_speciesnet(yolov5.extra_large(), scale.peer_sides[1]),
            None,
        ),
    )
    for (name, step, target), files in zip(others, (few, few[:26], few[:13]), strict=True):
        yield from (theirs := _loop(files, step)).figures(name)
        yield Figure(f"{name}: the station's speed-up", ours.rate / theirs.rate, at_least=target)


def _backbone(station: Station) -> Backbone:
    models = station.store.models
    weights = unpack(station.files.models.get(models.frozen().weights))
    return Backbone(models.manifest.require(), weights)


def _watch(station: Station, paths: Sequence[Path]) -> Pace:
    before, command = station.store.images.counts().images, ("watch", paths[0].parent, "--once")
    pace = Pace.of(len(paths), lambda: seconds_for(station, *command, "--no-learn"))
    counts = station.store.images.counts()
    assert (counts.images - before, counts.failed) == (len(paths), 0)
    return pace


@torch.inference_mode()
def _loop(paths: Sequence[Path], step: loops.Step) -> Pace:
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
