"""From a file to its row: read it once, know it by its content, classify it, record it."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic

from PIL import Image

from edge_agoe.formats.keywords import Keywords
from edge_agoe.ingest.assignment import Assigner
from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.ingest.isolation import read_in_subprocess
from edge_agoe.ingest.reader import Contents, read_file
from edge_agoe.models.detector import detect
from edge_agoe.models.encoder import Encoder, embed
from edge_agoe.online.ridge import Floats
from edge_agoe.predict.detector import DetectorLoader, LoadedDetector
from edge_agoe.predict.originals import read_picture, still_holds
from edge_agoe.predict.settle import Settler
from edge_agoe.progress import in_batches
from edge_agoe.records.boxes import Detection
from edge_agoe.records.names import as_text, folded_parts
from edge_agoe.station.state import Station
from edge_agoe.store.files import UNREAD, FileRecord
from edge_agoe.vision.decode import Frame, Unreadable
from edge_agoe.workers import workers

log = logging.getLogger(__name__)

# Files to a transaction. A fresh image may wait for three of these.
BATCH = 8
LEFT_UNREAD = "Its card or folder was taken away before it was read."

Inferred = tuple[Floats, Sequence[Detection] | None]


@dataclass(frozen=True)
class Batch:
    """Files that the workers are reading."""

    sources: Sequence[SourceFile]
    encoder: Encoder
    detector: LoadedDetector | None
    readings: Sequence[Future[list[Contents | Unreadable]]]

    def cancel(self) -> None:
        """Return once no worker is using the store."""
        wait([job for job in self.readings if not job.cancel()])


class Ingester:
    """Begin one batch before finishing another, and the workers never wait for the database."""

    def __init__(
        self,
        station: Station,
        settler: Settler | None = None,
        *,
        on_keywords: Callable[[Mapping[int, Keywords]], None] = lambda keywords: None,
        suspects: Collection[Path] = (),
        deployment: str | None = None,
    ) -> None:
        """`on_keywords` runs inside the images' transaction. `suspects` are read in a subprocess.

        `deployment` names the one that every file is from.
        """
        self._store, self._settler = station.store, settler or Settler(station)
        self._assigner, self._on_keywords = Assigner(station.store, deployment), on_keywords
        self.detectors, self._suspects = DetectorLoader(station), suspects

    def is_recorded(self, source: SourceFile) -> bool:
        return self._store.files.signature_at(source.path) == source.signature

    def begin(self, sources: Sequence[SourceFile]) -> Batch:
        encoder = self._settler.loader.refresh().classifier.encoder
        detector = self.detectors.refresh()
        files = [(source, self._store.files.at(source.path)) for source in sources]
        jobs = [
            workers.submit(self._work, encoder, detector, few)
            for few in in_batches(files, encoder.batch)
        ]
        return Batch(sources, encoder, detector, jobs)

    def finish(
        self, batch: Batch, patience: float = 0, *, one_camera: bool = False
    ) -> list[SourceFile]:
        """Record a batch in one transaction, and return the files that may not be whole yet.

        Those changed while they were read, or failed within `patience` seconds of a change.
        """
        if batch.encoder is not self._settler.loader.current.classifier.encoder:  # after a swap
            batch = self.begin(batch.sources)
        readings = [reading for job in batch.readings for reading in job.result()]
        whole, unfinished = list[tuple[SourceFile, Contents | Unreadable]](), []
        for source, reading in zip(batch.sources, readings, strict=True):
            young = monotonic() - source.still_since < patience
            if source.has_left():
                whole.append((source, Unreadable(LEFT_UNREAD, lasting=False)))
            elif (young and isinstance(reading, Unreadable)) or not source.is_unchanged():
                unfinished.append(source)
            elif not self.is_recorded(source):  # a scan may offer again what is being read
                whole.append((source, reading))
        with self._store.transaction():
            self._assigner.refresh()
            keywords = {}
            for source, reading in whole:
                new: dict[int, Inferred] = {}
                image = self._record(source, reading, one_camera, new)
                if new:
                    self._predict(new, batch.detector)
                if image and isinstance(reading, Contents) and reading.keywords:
                    keywords[image] = reading.keywords
            self._on_keywords(keywords)
        return unfinished

    def ingest_dataset(self, root: Path, paths: Sequence[Path], *, one_camera: bool) -> None:
        """For files that nothing is writing to. `one_camera` is for folders that mean species."""
        for few in in_batches(paths, 4 * BATCH, "Read"):
            sources = (SourceFile.of(root, path) for path in few)
            new = [source for source in sources if source and not self.is_recorded(source)]
            self.finish(self.begin(new), one_camera=one_camera)

    def _predict(self, new: Mapping[int, Inferred], detector: LoadedDetector | None) -> None:
        """One file at a time, so that only what came earlier has a say in a first prediction."""
        if detector:
            for image, (_, found) in new.items():
                self._store.detections.put(image, detector.onnx, found)
            self._settler.boxes.revise(list(new))
        self._settler.predict_first({image: embedding for image, (embedding, _) in new.items()})

    def _work(
        self,
        encoder: Encoder,
        detector: LoadedDetector | None,
        files: Sequence[tuple[SourceFile, FileRecord | None]],
    ) -> list[Contents | Unreadable]:
        readings = [
            read_in_subprocess(source, before)
            if source.path in self._suspects
            else read_file(source, before, self._store.images.is_known)
            for source, before in files
        ]
        frames = [f for each in readings if isinstance(each, Contents) for f in each.frames]
        embeddings = iter(embed(encoder, [frame.small_copy for frame in frames]))
        return [
            replace(
                each,
                embeddings=[next(embeddings) for _ in each.frames],
                detections=[self._detect(detector, source, f) for f in each.frames],
            )
            if isinstance(each, Contents)
            else each
            for each, (source, _) in zip(readings, files, strict=True)
        ]

    def _detect(
        self, loaded: LoadedDetector | None, source: SourceFile, frame: Frame
    ) -> Sequence[Detection] | None:
        def larger(side: int) -> Image.Image | None:
            is_safe = source.path not in self._suspects
            return read_picture(source.path, side, frame.number, frame.rate) if is_safe else None

        return detect(loaded.detector, loaded.picture(frame.small_copy, larger)) if loaded else None

    def _record(
        self,
        source: SourceFile,
        reading: Contents | Unreadable,
        one_camera: bool,
        new: dict[int, Inferred],
    ) -> int | None:
        """Returns its image. One that was not known goes into `new`, with the models' results."""
        images, signature = self._store.images, source.signature
        folder, file = as_text(source.root), as_text(source.path.relative_to(source.root))
        self._drop_failures(source)
        if isinstance(reading, Unreadable):
            log.warning("%s: %s", file, reading.cause)
            image = images.add_failure(folder, file, reading.cause)
            signature = signature if reading.lasting else signature + UNREAD
        elif known := images.in_file(reading.sha256):
            self._assigner.note_copy(source, image := known[0])
        elif reading.grown_from:
            image = reading.grown_from
            if reading.frames:
                later = images.extend_clip(image, reading.sha256, reading.frames)
                new |= {i: (reading.embeddings[n], reading.detections[n]) for n, i in later.items()}
            else:
                images.rehash(image, reading.sha256)
        elif untagged := self._without_keywords(source, reading):
            images.add_hash(image := untagged, reading.sha256)
            self._assigner.note_copy(source, image)
        elif reading.frames:
            place = self._assigner.place(source, reading.frames[0], one_camera=one_camera)
            added = images.add(reading.sha256, reading.frames, place)
            new |= zip(added, zip(reading.embeddings, reading.detections, strict=True), strict=True)
            image = added[0]
        else:
            return None  # an identical file grew within this batch; the next scan reads it as new
        self._store.files.add(source.root, source.path, source.size, signature, image)
        return image

    def _drop_failures(self, source: SourceFile) -> None:
        """Of earlier tries at this file. Another card's file at the same path is not this one."""
        store = self._store
        failures = store.files.unread(source.path, source.size)
        if (before := store.files.at(source.path)) and before.failure:
            beside = store.files.beside(before)
            is_same_card = not beside or any(still_holds(store, each) for each in beside)
            failures += [before] * (is_same_card or before.size == source.size)
        for each in failures:
            store.images.drop_failure(each.image)

    def _without_keywords(self, source: SourceFile, reading: Contents) -> int | None:
        """The known image that this file was, before a program wrote keywords into it."""
        if not (reading.keywords and reading.frames):
            return None
        frame, copies = reading.frames[0], self._store.copies
        taken = frame.capture.taken and frame.capture.taken.isoformat()
        for file in self._store.files.named(folded_parts(source.path)[-1]):
            is_same_time = taken == (file.camera_time or file.captured_at)
            if is_same_time and copies.equals(file.image, frame.small_copy):
                return file.image
        return None
