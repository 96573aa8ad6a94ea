"""A card of full-size JPEGs through `watch --once`, beside the loops that one would write."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from PIL import Image

from benchmarks.device.figure import Figure
from benchmarks.device.processes import seconds_for
from edge_agoe.labelling.dataset import PRETRAINED_SIZE
from edge_agoe.station.state import Station
from edge_agoe.training.checkpoint import unpack
from edge_agoe.vision.backbone import Backbone
from edge_agoe.vision.decode import decode
from edge_agoe.workers import workers

# The loops keep nothing from one image to the next, so a part of the card gives their rate.
_LOOP_SHARE = 8


def measure_ingest(new: Station, taught: Station, paths: Sequence[Path]) -> Iterator[Figure]:
    """The loops have every core, and their start-up is not counted. The station's is."""
    frozen, manifest = new.store.models.frozen(), new.store.models.manifest.require()
    few, size = paths[: len(paths) // _LOOP_SHARE], manifest.input_size
    backbone = Backbone(manifest, unpack(new.files.models.get(frozen.weights)))
    session = onnxruntime.InferenceSession(
        new.files.models.get(frozen.onnx), providers=["CPUExecutionProvider"]
    )
    with torch.inference_mode():
        threads = torch.get_num_threads()
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        plain, smaller = (
            _rate(few, lambda path, side=side: backbone(torch.from_numpy(_pixels(path, side))))  # type: ignore[misc]
            for side in (size, PRETRAINED_SIZE)
        )
        torch.set_num_threads(threads)
    yield Figure(f"Pillow and torch in a loop, at {size} pixels, images/s", plain)
    yield Figure(f"The same at {PRETRAINED_SIZE} pixels, images/s", smaller)
    rate = _rate(few, lambda path: session.run(None, {"pixels": _pixels(path, size)}))
    yield Figure("Pillow and ONNX Runtime in a loop, images/s", rate)
    start = time.perf_counter()
    list(workers.map(_read, few))
    rate = len(few) / (time.perf_counter() - start)
    yield Figure("The station's reading, hashing and decoding alone, images/s", rate)
    for name, station in (("no labels", new), ("a full memory", taught)):
        before = station.store.images.counts().images
        rate = len(paths) / seconds_for(station, "watch", paths[0].parent, "--once", "--no-learn")
        counts = station.store.images.counts()
        assert (counts.images - before, counts.failed) == (len(paths), 0)
        yield Figure(f"watch --once with {name}, images/s", rate)
        yield Figure(f"watch --once with {name}, times the torch loop", rate / plain, at_least=5)


def _rate(paths: Sequence[Path], classify: Callable[[Path], object]) -> float:
    classify(paths[0])
    start = time.perf_counter()
    for path in paths:
        classify(path)
    return len(paths) / (time.perf_counter() - start)


def _pixels(path: Path, side: int) -> NDArray[np.float32]:
    with Image.open(path) as image:
        small = image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
    planes = np.asarray(small).transpose(2, 0, 1)[None].astype(np.float32, order="C")
    planes /= 255
    return planes


def _read(path: Path) -> None:
    data = path.read_bytes()
    hashlib.sha256(data)
    decode(data)
