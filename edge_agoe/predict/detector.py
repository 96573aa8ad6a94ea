"""Loading the station's detector, and running it over the images that came before it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PIL import Image

from edge_agoe.errors import Refusal
from edge_agoe.models.detector import Detector, detect
from edge_agoe.predict.originals import larger_picture
from edge_agoe.progress import Progress
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.models import ModelFile
from edge_agoe.vision.decode import COPY_SIDE, as_small_copy
from edge_agoe.workers import workers

log = logging.getLogger(__name__)

# A fresh image may wait for so many of the archive.
BACKFILL_BATCH = 4


@dataclass(frozen=True)
class LoadedDetector:
    onnx: str
    detector: Detector

    def picture(self, small_copy: bytes, larger: Callable[[int], Image.Image | None]) -> bytes:
        """What it is to look at. Only a large detector needs more than the small copy."""
        picture = larger(self.detector.side) if self.detector.side > COPY_SIDE else None
        return as_small_copy(picture) if picture else small_copy


class DetectorLoader:
    def __init__(self, station: Station) -> None:
        self._store, self._load = station.store, station.load_detector
        self._file: ModelFile | None = None
        self._loaded: LoadedDetector | None = None

    def refresh(self) -> LoadedDetector | None:
        """None too if it cannot be loaded. Images are then classified without it."""
        table = self._store.detections
        if (file := table.detector()) != self._file:
            self._loaded, failure = None, None
            try:
                self._loaded = LoadedDetector(file.onnx, self._load(file)) if file else None
            except Refusal as cause:
                failure = (
                    f"The detector is not running. {cause} Give it again with `edge-agoe init "
                    "--detector`, and restart the daemon."
                )
                log.error(failure)
            table.failure.set(failure)
            self._file = file
        return self._loaded


class Backfill:
    """The labelled images go first, and the head reads crops only once they all have boxes."""

    def __init__(self, store: Store, loader: DetectorLoader) -> None:
        self._store, self._loader = store, loader
        self._considered: tuple[str, int] | None = None  # the detector, and the copies restored
        self._due: list[int] = []  # the next is last
        self._unlabelled = 0  # of those

    def count_due(self) -> int:
        store = self._store
        if not (loaded := self._loader.refresh()):
            return 0
        if (now := (loaded.onnx, store.copies.restored.get())) != self._considered:
            labelled = store.detections.unseen_labelled(loaded.onnx)
            others = sorted(set(store.detections.unseen(loaded.onnx)).difference(labelled))
            self._considered, self._due, self._unlabelled = now, others + labelled, len(others)
        if len(self._due) <= self._unlabelled and store.detections.views() == 1:
            with store.transaction():
                store.detections.use_crops()
        return len(self._due)

    def step(self) -> None:
        """Find the boxes of a few images."""
        store, images = self._store, self._due[-BACKFILL_BATCH:]
        if loaded := self._loader.refresh():
            pictures = {image: each for image in images if (each := self._picture(loaded, image))}
            found = list(workers.map(partial(detect, loaded.detector), pictures.values()))
            with store.transaction():
                for image, detections in zip(pictures, found, strict=True):
                    store.detections.put(image, loaded.onnx, detections)
        del self._due[-BACKFILL_BATCH:]

    def finish(self) -> None:
        progress, total = Progress("Found the boxes of"), self.count_due()
        while self.count_due():
            self.step()
            progress.update(total - len(self._due), total)

    def _picture(self, loaded: LoadedDetector, image: int) -> bytes | None:
        try:
            copy = self._store.copies.of(image)
        except LostCopy:
            return None
        return loaded.picture(copy, partial(larger_picture, self._store, image))
