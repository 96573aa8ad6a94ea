"""Keeping the frozen models' outputs in a folder, by the hashes of the model and of its input."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_agoe import __version__
from edge_agoe.boxes import Detection, as_detections
from edge_agoe.inference.detector import Detector
from edge_agoe.inference.encoder import Encoder
from edge_agoe.online.ridge import Floats
from edge_agoe.station.state import Station
from edge_agoe.store.detections import DetectorFile
from edge_agoe.store.models import Model


@dataclass(frozen=True)
class CachingStation(Station):
    cache: Path

    def load_encoder(self, model: Model) -> Encoder:
        encoder = super().load_encoder(model)
        frozen = model == self.store.models.frozen()
        return _CachedEncoder(encoder, self._folder_of(model.onnx)) if frozen else encoder

    def load_detector(self, file: DetectorFile) -> Detector:
        return _CachedDetector(super().load_detector(file), self._folder_of(file.onnx))

    def _folder_of(self, onnx: str) -> Path:
        return self.cache / f"{__version__}-{onnx[:32]}"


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
        data = _cached(self._folder / kind, jpeg, lambda: embed([jpeg])[0].astype("<f4").tobytes())
        return np.frombuffer(data, "<f4")


class _CachedDetector:
    def __init__(self, detector: Detector, folder: Path) -> None:
        self._detector, self._folder, self.side = detector, folder, detector.side

    def detect(self, jpeg: bytes) -> list[Detection]:
        data = _cached(self._folder, jpeg, lambda: json.dumps(self._detector.detect(jpeg)).encode())
        return as_detections(json.loads(data))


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
