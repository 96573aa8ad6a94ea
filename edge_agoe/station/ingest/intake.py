"""From a file to its row: read it once, know it by its content, classify it, record it."""

import logging
from collections.abc import Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from datetime import timezone
from pathlib import Path
from time import monotonic

from edge_agoe.online.ridge import Floats
from edge_agoe.station.alert_rules import raise_alerts
from edge_agoe.station.ingest.inbox import Arrival
from edge_agoe.station.ingest.readings import Failure, Picture, read_file
from edge_agoe.station.ingest.suspects import read_apart
from edge_agoe.station.model.classifier import Classifier
from edge_agoe.station.model.embedder import embed
from edge_agoe.station.names import as_text, camera_folder
from edge_agoe.station.progress import Progress
from edge_agoe.station.state import Station
from edge_agoe.station.store.files import Sighting
from edge_agoe.station.store.images import Place
from edge_agoe.station.workers import in_batches, workers
from edge_agoe.vision.runtime import Runtime

log = logging.getLogger(__name__)

# Files to a transaction. A fresh image may wait for three of these.
BATCH = 8


@dataclass(frozen=True)
class Batch:
    """Files that the workers are reading."""

    arrivals: Sequence[Arrival]
    runtime: Runtime
    readings: Sequence[Future[list[Picture | Failure]]]

    def abandon(self) -> None:
        """Return once no worker is using the store."""
        wait([job for job in self.readings if not job.cancel()])


class Intake:
    """Begin one batch before finishing another, and the workers never wait for the database."""

    def __init__(
        self,
        station: Station,
        classifier: Classifier,
        *,
        alerting: bool = False,
        suspects: Collection[Path] = (),
    ) -> None:
        self._alerting, self._suspects = alerting, suspects
        self._station = station
        self._store = station.store
        self._classifier = classifier

    def is_recorded(self, arrival: Arrival) -> bool:
        return self._store.files.signature_at(arrival.path) == arrival.signature

    def begin(self, arrivals: Sequence[Arrival]) -> Batch:
        self._classifier.refresh()
        runtime = self._classifier.embedder.runtime
        files = [(arrival, self._store.files.at(arrival.path)) for arrival in arrivals]
        jobs = [
            workers.submit(self._work, runtime, few) for few in in_batches(files, runtime.batch)
        ]
        return Batch(arrivals, runtime, jobs)

    def finish(
        self, batch: Batch, patience: float = 0, *, one_camera: bool = False
    ) -> list[Arrival]:
        """Record a batch in one transaction, and return the files that may not be whole yet.

        Those changed while they were read, or failed within `patience` seconds of a change.
        """
        if batch.runtime is not self._classifier.embedder.runtime:  # a swap has come between
            batch = self.begin(batch.arrivals)
        readings = [reading for job in batch.readings for reading in job.result()]
        whole, unfinished = [], []
        for arrival, reading in zip(batch.arrivals, readings, strict=True):
            young = monotonic() - arrival.still_since < patience
            if (young and isinstance(reading, Failure)) or not arrival.is_unchanged():
                unfinished.append(arrival)
            elif not self.is_recorded(arrival):  # a scan may offer again what is being read
                whole.append((arrival, reading))
        with self._store.transaction():
            new: dict[int, Floats] = {}
            for arrival, reading in whole:
                self._record(arrival, reading, one_camera, new)
            self._classifier.record(new)
            if self._alerting:
                raise_alerts(self._station, new)
        return unfinished

    def take_in_dataset(self, root: Path, paths: Sequence[Path], *, one_camera: bool) -> None:
        """For files that nothing is writing to. `one_camera` is for folders that mean species."""
        progress, done = Progress("Read"), 0
        for few in in_batches(paths, 4 * BATCH):
            arrivals = (Arrival.of(root, path) for path in few)
            new = [arrival for arrival in arrivals if arrival and not self.is_recorded(arrival)]
            self.finish(self.begin(new), one_camera=one_camera)
            progress.update(done := done + len(few), len(paths))

    def _work(
        self, runtime: Runtime, files: Sequence[tuple[Arrival, Sighting | None]]
    ) -> list[Picture | Failure]:
        readings = [
            read_apart(arrival, before)
            if arrival.path in self._suspects
            else read_file(arrival, before, self._store.images.is_known)
            for arrival, before in files
        ]
        frames = [f for each in readings if isinstance(each, Picture) for f in each.frames]
        embeddings = iter(embed(runtime, [frame.small_copy for frame in frames]))
        return [
            replace(each, embeddings=[next(embeddings) for _ in each.frames])
            if isinstance(each, Picture)
            else each
            for each in readings
        ]

    def _record(
        self,
        arrival: Arrival,
        reading: Picture | Failure,
        one_camera: bool,
        new: dict[int, Floats],
    ) -> None:
        """An image that was not known goes into `new`, with its embedding."""
        images, signature = self._store.images, arrival.signature
        folder, file = as_text(arrival.root), as_text(arrival.path.relative_to(arrival.root))
        before = self._store.files.at(arrival.path)
        if before and before.failure:
            images.drop_failure(before.image)
        if isinstance(reading, Failure):
            log.warning("%s: %s", file, reading.cause)
            image = images.add_failure(folder, file, reading.cause)
            signature = signature if reading.lasting else ""
        elif known := images.in_file(reading.sha256):
            image = known[0]
        elif reading.grown_from:
            image = reading.grown_from
            images.rehash(image, reading.sha256)
        elif reading.frames:
            taken, gap = reading.frames[0].capture.taken, self._station.settings.event_gap_seconds
            moment = taken.replace(tzinfo=timezone.utc).timestamp() if taken else arrival.modified
            camera = arrival.root if one_camera else camera_folder(arrival.root, arrival.path)
            place = Place(folder, file, as_text(camera), moment)
            if reading.clip:
                added = images.add_clip(reading.sha256, reading.clip, place, gap)
            else:
                added = [images.add(reading.sha256, reading.frames[0], place, gap)]
            new |= zip(added, reading.embeddings, strict=True)
            image = added[0]
        else:
            return  # its twin grew within this batch; the next scan reads it as new
        self._store.files.add(arrival.root, arrival.path, arrival.size, signature, image)
