"""Loading the model that is to serve, and swapping to the next one."""

import time
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, replace

from edge_agoe.models.classifier import Classifier
from edge_agoe.models.encoder import Encoder
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.fleet_head import fleet_head
from edge_agoe.predict.heads import fit_teacher_head, labelled_set, prior_of
from edge_agoe.predict.memory import memory_of
from edge_agoe.predict.rollback import fall_back
from edge_agoe.predict.threads import one_blas_thread
from edge_agoe.predict.zero_shot import named_frames
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.state import Station, open_station
from edge_agoe.store.models import Model

# A refit in the background is waited for, unless the last one took longer than this.
REFIT_PATIENCE_SECONDS = 1.0


@dataclass(frozen=True)
class LoadedModel:
    """It holds no connection, so one thread can make it for another."""

    model: Model
    head_version: int
    last_rename: int  # the change, if any, that its species' names follow
    classifier: Classifier
    teacher: Model | None
    seconds: float  # that the fit took

    @property
    def views(self) -> int:
        return 1 + self.classifier.encoder.takes_crops


class ModelLoader:
    """The backbone and its head change only in `refresh`, together, so no image sees a mix."""

    def __init__(self, station: Station, background: Executor | None = None) -> None:
        """With a `background`, the old model goes on serving while the new one is loaded there."""
        self._station, self._background = station, background
        self._current: LoadedModel | None = None
        self._frozen: LoadedModel | None = None
        self._next: Future[LoadedModel] | None = None

    @property
    def current(self) -> LoadedModel:
        self._current = self._current or _load(self._station, None)
        return self._current

    @property
    def embeddings(self) -> EmbeddingCache:
        return EmbeddingCache(self._station.store, self._encoder, self.current.views)

    def refresh(self) -> LoadedModel:
        """Catch up with promotions, rollbacks and labels. Cheap when there are none."""
        if self._next and self._next.done():
            loaded, self._next = self._next, None
            self._current = loaded.result()
        last = self.current
        if last.head_version != self._station.store.heads.version():
            if not self._background:
                self._current = _load(self._station, last)
            elif not self._next:
                self._next = self._background.submit(self._load_on_own_connection, last)
                is_quick = last.seconds < REFIT_PATIENCE_SECONDS
                if wait([self._next], is_quick * 2 * REFIT_PATIENCE_SECONDS).done:
                    return self.refresh()
        return self.current

    def frozen(self) -> LoadedModel:
        """The starting backbone, with heads on the same labels. It is loaded only if asked for."""
        if not self._frozen or self._frozen.head_version < self.current.head_version:
            self._frozen = _load(self._station, self._frozen, self._station.store.models.frozen())
        return self._frozen

    def _encoder(self, model: Model) -> Encoder:
        return (self.current if model == self.current.model else self.frozen()).classifier.encoder

    def _load_on_own_connection(self, last: LoadedModel) -> LoadedModel:
        with open_station(self._station.folder, self._station.settings) as station:
            return _load(station, last)


def _load(station: Station, last: LoadedModel | None, model: Model | None = None) -> LoadedModel:
    """By default the one that serves. The last one's encoder is used again if it is the same."""
    store = station.store
    # The version is read first, so that a change during the fit causes another fit.
    version, rename = store.heads.version(), store.renames.latest()
    wanted = model or store.models.serving()
    same = last and (last.model, last.views) == (wanted, store.detections.views())
    try:
        encoder = last.classifier.encoder if last and same else station.load_encoder(wanted)
    except DamagedFile as damage:
        if model:
            raise
        fall_back(store, station.files.models, wanted, damage)
        return _load(station, last)
    start, views = time.monotonic(), 1 + encoder.takes_crops
    embeddings = EmbeddingCache(store, lambda _: encoder, views)
    examples = store.labels.examples()
    examples = [e for e in examples if not e.evicted or embeddings.can_make(wanted, e.image)]
    with one_blas_thread():
        memory = memory_of(examples, station.settings.memory_size)
        labelled = labelled_set(store, embeddings, wanted, memory)
        counts, named = store.labels.species_counts(), named_frames(store, examples)
        prior = prior_of(embeddings, wanted, fleet_head(store, wanted, views), named)
        classifier = Classifier.fit(encoder, labelled, counts, prior)
        labelled = labelled.without_features()  # with the teacher's, they would be the peak
        teacher, head = store.second_look.teacher_model(), classifier.head
        teacher_head = fit_teacher_head(store, embeddings, teacher, labelled, head, named)
    trained, taxonomy = labelled.trained, store.metadata.taxonomy()
    classifier = replace(classifier, teacher_head=teacher_head, trained=trained, taxonomy=taxonomy)
    return LoadedModel(wanted, version, rename, classifier, teacher, time.monotonic() - start)
