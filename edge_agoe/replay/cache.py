"""Scratch stations that keep the frozen models' outputs, by the hashes of model and input."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_agoe import __version__
from edge_agoe.labelling.dataset import Dataset
from edge_agoe.models.detector import Detector
from edge_agoe.models.encoder import Encoder
from edge_agoe.models.teacher import Teacher
from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import Detection, as_detections
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.store.models import Model, ModelFile


@dataclass(frozen=True)
class CachingStation(Station):
    cache: Path

    def load_encoder(self, model: Model) -> Encoder:
        encoder = super().load_encoder(model)
        frozen = model == self.store.models.frozen()
        return _CachedEncoder(encoder, self._folder_of(model.onnx)) if frozen else encoder

    def load_detector(self, file: ModelFile) -> Detector:
        return _CachedDetector(super().load_detector(file), self._folder_of(file.onnx))

    def load_teacher(self, file: ModelFile) -> Teacher:
        return _CachedTeacher(super().load_teacher(file), self._folder_of(file.onnx))

    def _folder_of(self, onnx: str) -> Path:
        return self.cache / f"{__version__}-{onnx[:32]}"


@contextmanager
def scratch_stations(
    dataset: Dataset, settings: Settings, cache: Path | None
) -> Iterator[Callable[[], AbstractContextManager[Station]]]:
    """Gives a function that opens a new station each time. They all share the cache."""
    with tempfile.TemporaryDirectory(prefix="edge-agoe-replay-") as name:
        new, used = Path(name, "new"), Path(name, "used")
        with open_station(new, settings, create=True) as station:
            initialise(station, dataset.input_size())

        @contextmanager
        def new_station() -> Iterator[Station]:
            shutil.rmtree(used, ignore_errors=True)
            with open_station(shutil.copytree(new, used), settings) as station:
                yield CachingStation(**vars(station), cache=cache or Path(name, "cache"))

        yield new_station


class _CachedEncoder:
    def __init__(self, encoder: Encoder, folder: Path) -> None:
        self._encoder, self._folder = encoder, folder
        self.provider, self.batch = encoder.provider, encoder.batch
        self.takes_crops, self.failures = encoder.takes_crops, encoder.failures

    def embed(self, small_copies: Sequence[bytes]) -> list[Floats]:
        return [self._one("frames", self._encoder.embed, each) for each in small_copies]

    def embed_crops(self, crops: Sequence[bytes]) -> list[Floats]:
        return [self._one("crops", self._encoder.embed_crops, each) for each in crops]

    def _one(
        self, kind: str, embed: Callable[[Sequence[bytes]], Sequence[Floats]], jpeg: bytes
    ) -> Floats:
        return _cached_vector(self._folder / kind, jpeg, lambda: embed([jpeg])[0])


class _CachedDetector:
    def __init__(self, detector: Detector, folder: Path) -> None:
        self._detector, self._folder, self.side = detector, folder, detector.side

    def detect(self, jpeg: bytes) -> list[Detection]:
        data = _cached(self._folder, jpeg, lambda: json.dumps(self._detector.detect(jpeg)).encode())
        return as_detections(json.loads(data))


class _CachedTeacher:
    def __init__(self, teacher: Teacher, folder: Path) -> None:
        self._teacher, self._folder, self.side = teacher, folder, teacher.side

    def run(self, jpeg: bytes, *, is_crop: bool) -> Floats:
        folder = self._folder / ("crops" if is_crop else "frames")
        return _cached_vector(folder, jpeg, lambda: self._teacher.run(jpeg, is_crop=is_crop))


def _cached_vector(folder: Path, given: bytes, compute: Callable[[], Floats]) -> Floats:
    return np.frombuffer(_cached(folder, given, lambda: compute().astype("<f4").tobytes()), "<f4")


def _cached(folder: Path, given: bytes, compute: Callable[[], bytes]) -> bytes:
    """An entry begins with its own hash, so one that is damaged or half written is made again."""
    path = folder / hashlib.sha256(given).hexdigest()
    with suppress(FileNotFoundError):
        entry = path.read_bytes()
        if hashlib.sha256(entry[32:]).digest() == entry[:32]:
            return entry[32:]
    data = compute()
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(hashlib.sha256(data).digest() + data)
    return data
