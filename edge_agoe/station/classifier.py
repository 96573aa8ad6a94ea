"""The serving model: the promoted backbone, and a head that follows the labels."""

from collections.abc import Sequence

import numpy as np

from edge_agoe.online.prior import logit_shift
from edge_agoe.online.ridge import Floats, LinearHead, softmax
from edge_agoe.station.embedder import Embedder
from edge_agoe.station.locks import daemon_pid
from edge_agoe.station.memory import classes, replay_memory
from edge_agoe.station.progress import Progress
from edge_agoe.station.promotion import fall_back
from edge_agoe.station.species import UNKNOWN
from edge_agoe.station.state import Station
from edge_agoe.station.store.scores import Head, Prediction
from edge_agoe.station.vault import DamagedFile

RESCORE_BATCH = 128


class Classifier:
    """The backbone and its head change only in `refresh`, together, so no image sees a mix."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._store = station.store
        self.embedder = self._load()
        self.head = self._head(self.embedder)

    def refresh(self) -> None:
        """Catch up with promotions, rollbacks and labels. Cheap when there are none."""
        swap = self._store.models.serving() != self.embedder.model
        if swap or self._store.labels.revision() != self.head.revision:
            embedder = self._load() if swap else self.embedder
            self.head, self.embedder = self._head(embedder), embedder

    def record(self, image: int, embedding: Floats) -> None:
        """Inside the transaction that adds the image."""
        self._store.scores.add_embedding(self.head.model, image, embedding)
        self._store.scores.set_prediction(image, self._predict(embedding))

    def guesses(self, images: Sequence[int]) -> list[str]:
        """What the model says now, with the latest labels. Nothing is recorded."""
        self.refresh()
        return [self._predict(embedding).species for embedding in self.embedder.of(images)]

    def rescore(self) -> int:
        """Bring some predictions up to date, and return how many."""
        self.refresh()
        images = self._store.scores.stale(self.head.id, RESCORE_BATCH)
        if images:
            embeddings = self.embedder.of(images)
            with self._store.transaction():
                for image, embedding in zip(images, embeddings, strict=True):
                    self._store.scores.set_prediction(image, self._predict(embedding))
        return len(images)

    def _predict(self, embedding: Floats) -> Prediction:
        head = self.head
        if len(head.species) < 2:  # with nothing to choose between, a confidence would be a lie
            return Prediction(next(iter(head.species), UNKNOWN), None, head.model, head.id)
        probabilities = softmax(head.linear.logits(embedding[None]))[0]
        best = int(probabilities.argmax())
        return Prediction(head.species[best], float(probabilities[best]), head.model, head.id)

    def _load(self) -> Embedder:
        while True:
            embedder = Embedder(self._station, self._store.models.serving())
            try:
                self.provider = embedder.runtime.provider
            except DamagedFile as damage:
                fall_back(self._station, embedder.model, damage)
            else:
                return embedder

    def _head(self, embedder: Embedder) -> Head:
        # Read before the labels, so that a label that comes during the fit causes another.
        key = embedder.model.id, self._store.labels.revision()
        if head := self._store.scores.head(*key):
            return head
        species, linear = self._fit(embedder)
        with self._store.transaction():
            return self._store.scores.head(*key) or self._store.scores.replace_head(
                *key, species, linear
            )

    def _fit(self, embedder: Embedder) -> tuple[list[str], LinearHead]:
        memory = replay_memory(self._station)
        if not memory:
            return [], LinearHead(np.empty((0, 0)), np.empty(0))
        species, targets = classes(memory)
        fitted = embedder.fit_head(memory)
        # Eq. 3: a full memory holds less than their share of the common species.
        counts = self._store.labels.species_counts()
        site = np.array([counts.get(name, 1) for name in species], dtype=float)
        held = np.bincount(targets)
        shift = logit_shift(site / site.sum(), held / held.sum())
        return species, LinearHead(fitted.weight, (fitted.bias + shift).astype(np.float32))


def rescore_unless_watched(station: Station) -> None:
    """Bring every prediction up to date, unless a daemon is there to do it."""
    if daemon_pid(station.folder):
        return
    classifier, progress, done = Classifier(station), Progress("Rescored"), 0
    total = station.store.scores.count_stale(classifier.head.id)
    while count := classifier.rescore():
        done += count
        progress.update(done, total)
