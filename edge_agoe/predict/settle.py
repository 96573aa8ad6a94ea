"""Storing the serving model's predictions: the first for a new image, and newer ones later."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain

from edge_agoe.models.classifier import MOST_CROPS, Subject
from edge_agoe.models.heads.prior_tracker import PriorTracker
from edge_agoe.online.ridge import Floats
from edge_agoe.predict.best_box import boxes_of
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.loader import LoadedModel, ModelLoader
from edge_agoe.predict.trackers import PriorTrackers
from edge_agoe.progress import Progress
from edge_agoe.records.prediction import CONTEXT_FRAMES, Prediction
from edge_agoe.station.locks import daemon_pid
from edge_agoe.station.state import Station
from edge_agoe.store import Store

# After a swap each of these needs a new embedding, and a fresh image waits meanwhile.
RESCORE_BATCH = 24


class Settler:
    def __init__(self, store: Store, loader: ModelLoader) -> None:
        self._store, self.loader, self.site = store, loader, BoxReviser(store)
        self._trackers = PriorTrackers(store)

    @classmethod
    def of(cls, station: Station) -> "Settler":
        return cls(station.store, ModelLoader(station))

    def score_new(self, embeddings: Mapping[int, Floats]) -> None:
        """Give new images their first prediction, inside the transaction that adds them."""
        store, loaded = self._store, self.loader.current
        for image, embedding in embeddings.items():
            store.embeddings.put(loaded.model.id, image, embedding)
        for image in embeddings:
            tracker = self._trackers.of(loaded, store.deployments.of_image(image))
            prediction = self._classify(loaded, image, tracker)
            store.predictions.put(image, prediction, loaded.model.id, loaded.head_version)
        if embeddings:
            self._trackers.save()

    def update(self, images: Sequence[int]) -> list[Prediction]:
        """Predict these images again, with the latest labels, and store the predictions.

        The current class prior is not applied, because the images may be from any time.
        """
        store, loaded = self._store, self.loader.refresh()
        frames = {image: [image, *store.images.before(image, CONTEXT_FRAMES)] for image in images}
        wanted = list(dict.fromkeys(chain(images, *frames.values())))
        evidence = store.predictions.evidence(wanted)
        self._cache(loaded).of_images(loaded.model, wanted)
        predictions = [self._classify(loaded, image) for image in images]
        with store.transaction():
            # Another process may have added to it meanwhile. Those images stay out of date.
            changed = {image for image, *_ in evidence ^ store.predictions.evidence(wanted)}
            for image, prediction in zip(images, predictions, strict=True):
                if changed.isdisjoint(frames[image]):
                    store.predictions.put(image, prediction, loaded.model.id, loaded.head_version)
        return predictions

    def rescore(self, may_embed: Callable[[], bool] = lambda: True) -> int:
        """Bring some predictions up to date, and return how many. Their boxes go first.

        After a promotion each image is embedded again, which is as costly as when it came.
        """
        store = self._store
        if count := self.site.revise_some():
            return count
        if not (images := store.predictions.older_than(store.heads.due_version(), RESCORE_BATCH)):
            return 0
        model = self.loader.refresh().model
        if self.loader.is_loading:
            return 0
        embedded = [image for image in images if store.embeddings.has(model.id, image)]
        images = images if embedded == images or may_embed() else embedded
        return len(self.update(images)) if images else 0

    def _classify(
        self, loaded: LoadedModel, image: int, tracker: PriorTracker | None = None
    ) -> Prediction:
        """Just after a swap, an earlier frame may have no embedding yet, and is left out."""
        store, model, cache = self._store, loaded.model, self._cache(loaded)
        boxes = boxes_of(store, image)
        # A crop is cut now even if no head reads it yet, as the card may be gone by then.
        cache.of(model, [(image, each.box) for each in (boxes or ())[:MOST_CROPS]])
        before = store.images.before(image, CONTEXT_FRAMES) if loaded.classifier.head else []
        before = [other for other in before if store.embeddings.has(model.id, other)]
        seen = self._teachers_features(loaded, image, before)
        subject = Subject(lambda box: cache.of(model, [(image, box)])[0], boxes, seen)
        return loaded.classifier.classify(subject, list(cache.of_images(model, before)), tracker)

    def _teachers_features(
        self, loaded: LoadedModel, image: int, before: Sequence[int]
    ) -> list[Floats]:
        if not (loaded.teacher and loaded.classifier.teacher_head):
            return []
        stored = partial(self._cache(loaded).stored, loaded.teacher)
        if (own := stored(image)) is None:
            return []
        return [own, *(each for each in map(stored, before) if each is not None)]

    def _cache(self, loaded: LoadedModel) -> EmbeddingCache:
        return EmbeddingCache(self._store, lambda _: loaded.classifier.encoder, loaded.views)


def settle_all(station: Station) -> None:
    """Bring every prediction up to date, unless a daemon is there to do it."""
    if daemon_pid(station.folder):
        return
    settler, progress, done = Settler.of(station), Progress("Rescored"), 0
    total = station.store.predictions.count_outdated()
    while count := settler.rescore():
        done += count
        progress.update(done, max(done, total))
