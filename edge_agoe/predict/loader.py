"""Loading the model that is to serve, and swapping to the next one."""

from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, replace

from edge_agoe.models.classifier import Classifier
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.fleet_head import fleet_head
from edge_agoe.predict.heads import fit_teacher_head, labelled_set
from edge_agoe.predict.memory import replay_memory
from edge_agoe.predict.rollback import fall_back
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.state import Station, open_station
from edge_agoe.store.models import Model

# A refit that is this quick is waited for, so that the next image has the latest labels.
REFIT_PATIENCE_SECONDS = 0.25


@dataclass(frozen=True)
class LoadedModel:
    """It holds no connection, so one thread can make it for another."""

    model: Model
    head_version: int
    classifier: Classifier
    teacher: Model | None = None

    @property
    def views(self) -> int:
        return 1 + self.classifier.encoder.takes_crops


class ModelLoader:
    """The backbone and its head change only in `refresh`, together, so no image sees a mix."""

    def __init__(self, station: Station, background: Executor | None = None) -> None:
        """With a `background`, the old model goes on serving while the new one is loaded there."""
        self._station, self._background = station, background
        self._current: LoadedModel | None = None
        self._next: Future[LoadedModel] | None = None

    @property
    def current(self) -> LoadedModel:
        self._current = self._current or _load(self._station, None)
        return self._current

    @property
    def is_loading(self) -> bool:
        return self._next is not None

    def refresh(self) -> LoadedModel:
        """Catch up with promotions, rollbacks and labels. Cheap when there are none."""
        last = self.current
        if last.head_version != self._station.store.heads.version():
            if not self._background:
                self._current = _load(self._station, last)
            elif not self._next:
                self._next = self._background.submit(self._load_on_own_connection, last)
                wait([self._next], REFIT_PATIENCE_SECONDS)
        if self._next and self._next.done():
            loaded, self._next = self._next, None
            self._current = loaded.result()
        return self.current

    def _load_on_own_connection(self, last: LoadedModel) -> LoadedModel:
        with open_station(self._station.folder, self._station.settings) as station:
            return _load(station, last)


def _load(station: Station, last: LoadedModel | None) -> LoadedModel:
    """The last model's encoder is used again if the backbone is the same."""
    store = station.store
    # The version is read first, so that a change during the fit causes another fit.
    version, model = store.heads.version(), store.models.serving()
    same = last and (last.model, last.views) == (model, store.detections.views())
    try:
        encoder = last.classifier.encoder if last and same else station.load_encoder(model)
    except DamagedFile as damage:
        fall_back(store, station.files.models, model, damage)
        return _load(station, last)
    memory = replay_memory(store, station.settings.memory_size)
    views = 1 + encoder.takes_crops
    embeddings = EmbeddingCache(store, lambda _: encoder, views)
    labelled = labelled_set(store, embeddings, model, memory)
    counts, fleet = store.labels.species_counts(), fleet_head(store, model, views)
    classifier = Classifier.fit(encoder, labelled, counts, fleet)
    labelled = labelled.without_features()  # with the teacher's, they would be the watcher's peak
    teacher = store.second_look.teacher_model()
    teacher_head = fit_teacher_head(store, embeddings, teacher, labelled, classifier.head)
    return LoadedModel(model, version, replace(classifier, teacher_head=teacher_head), teacher)
