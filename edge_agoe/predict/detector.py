"""Loading the station's detector, and running it over the images that came before it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PIL import Image

from edge_agoe.errors import Refusal
from edge_agoe.models.detector import Detector, detect
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.predict.originals import larger_picture
from edge_agoe.progress import Progress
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
    def __init__(self, store: Store, load: Callable[[ModelFile], Detector]) -> None:
        self._store, self._load = store, load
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
            if failure != table.failure.get():
                with self._store.transaction():
                    table.failure.set(failure)
            self._file = file
        return self._loaded


class Backfill:
    """The labelled images go first, and the head reads crops only once they all have boxes."""

    def __init__(self, store: Store, loader: DetectorLoader) -> None:
        self._store, self._loader, self._site = store, loader, BoxReviser(store)
        self._considered: tuple[str, int] | None = None  # the detector and the head's version
        self._labelled: list[int] = []
        self._before: int | None = None  # every later image has been seen

    def is_due(self) -> bool:
        return bool((loaded := self._loader.refresh()) and self._next(loaded.onnx))

    def step(self) -> int:
        """Find the boxes of a few images, and return how many."""
        store = self._store
        if not (loaded := self._loader.refresh()) or not (images := self._next(loaded.onnx)):
            return 0
        pictures = {image: each for image in images if (each := self._picture(loaded, image))}
        found = list(workers.map(partial(detect, loaded.detector), pictures.values()))
        with store.transaction():
            for image, detections in zip(pictures, found, strict=True):
                store.detections.put(image, loaded.onnx, detections)
                self._site.revise(image, refit=not self._labelled)
            if self._labelled and len(self._labelled) == len(images):
                store.heads.advance()  # one refit for them all
        if self._labelled:
            del self._labelled[-len(images) :]
        else:
            self._before = min(images)
        return len(images)

    def finish(self) -> None:
        loaded, progress, done = self._loader.refresh(), Progress("Found the boxes of"), 0
        total = self._store.detections.count_unseen(loaded.onnx) if loaded else 0
        while count := self.step():
            progress.update(done := done + count, total)

    def _next(self, onnx: str) -> Sequence[int]:
        table = self._store.detections
        if self._considered and self._considered[0] != onnx:
            self._labelled, self._before = [], None
        if not self._labelled and (now := (onnx, self._store.heads.version())) != self._considered:
            self._labelled, self._considered = table.unseen_labelled(onnx), now
        if self._labelled:
            return self._labelled[-BACKFILL_BATCH:]
        if table.views() == 1:
            with self._store.transaction():
                table.use_crops()
        images = table.unseen(onnx, self._before, BACKFILL_BATCH)
        self._before = max(images) + 1 if images else 0
        return images

    def _picture(self, loaded: LoadedDetector, image: int) -> bytes | None:
        try:
            copy = self._store.copies.of(image)
        except LostCopy:
            return None
        return loaded.picture(copy, partial(larger_picture, self._store, image))
