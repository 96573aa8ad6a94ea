"""The one path from evidence to answer.

An image's answer is a function of its boxes, its embeddings, the second look at its key frame, the
frames before it in its event, and the heads. It is current if its stored version is the heads'.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, partial

from edge_agoe.models.classifier import MOST_CROPS, Subject
from edge_agoe.models.detector import best_box
from edge_agoe.models.heads.teacher_head import KeyFrame
from edge_agoe.online.ridge import Floats
from edge_agoe.predict.best_box import boxes_of
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.predict.loader import LoadedModel, ModelLoader
from edge_agoe.predict.threads import one_blas_thread
from edge_agoe.predict.trackers import PriorTrackers
from edge_agoe.progress import in_batches
from edge_agoe.records.prediction import CONTEXT_FRAMES, Prediction
from edge_agoe.station.state import Station
from edge_agoe.store.copies import LostCopy

# To a transaction. After a promotion each needs a new embedding, and a fresh image waits meanwhile.
BATCH = 32


class Settler:
    def __init__(self, station: Station, background: Executor | None = None) -> None:
        """With a `background`, a slow refit runs there, and the last heads answer until it ends."""
        self._store = store = station.store
        self.loader, self.boxes = ModelLoader(station, background), BoxReviser(store)
        self._trackers = PriorTrackers(store)

    def settle(self, images: Sequence[int] | None = None) -> None:
        """Bring these images' answers up to date, or else all."""
        with one_blas_thread():
            try:
                self.boxes.finish(images)
                self._answer(images)
            except LostCopy:  # a damaged copy has been evicted, which may change the heads
                self.settle(images)

    def answers(self, images: Sequence[int]) -> list[Prediction]:
        self.settle(images)
        return [self._store.predictions.current(image)[0] for image in images]

    def step(self, may_embed: Callable[[], bool] = lambda: True) -> bool:
        """Settle a little of the archive, and say whether there was any that it could.

        After a promotion each image is embedded again, which is as costly as when it came.
        """
        store = self._store
        if self.boxes.step():
            return True
        images = store.predictions.outdated(store.heads.version(), None, BATCH)
        if not images or self.loader.refresh().head_version != store.heads.version():
            return False
        model = self.loader.current.model
        embedded = [image for image in images if store.embeddings.get(model.id, image) is not None]
        images = images if embedded == images or may_embed() else embedded
        self.settle(images)
        return bool(images)

    def predict_first(self, embeddings: Mapping[int, Floats]) -> None:
        """Inside the transaction that adds these images, of the model that is loaded.

        A first prediction follows its deployment's class prior of the moment. An answer must not
        depend on when its image came, so each is still to be settled.
        """
        store, loaded = self._store, self.loader.current
        for image, embedding in embeddings.items():
            store.embeddings.put(loaded.model.id, image, embedding)
            store.predictions.outdate(image)
        self._write(loaded, self._embed(loaded, list(embeddings), context=False), first=True)
        self._trackers.save()

    def _answer(self, images: Sequence[int] | None) -> None:
        store = self._store
        if not store.predictions.outdated(store.heads.version(), images, 1):
            return
        loaded = self.loader.refresh()
        due = store.images.in_order(store.predictions.outdated(loaded.head_version, images))
        for few in in_batches(due, BATCH, "Settled"):
            frames = self._embed(loaded, few, context=True)
            # The evidence is read again under the lock, as another process may be adding to it.
            with store.transaction():
                still = store.predictions.outdated(loaded.head_version, few)
                self._write(loaded, {image: frames[image] for image in still}, first=False)

    def _embed(
        self, loaded: LoadedModel, images: Sequence[int], *, context: bool
    ) -> dict[int, LoadedModel | None]:
        """Make the embeddings that are missing, and return the model that answers for each image.

        A crop is cut even if no head reads it yet, as the card may be gone by then.
        """
        store, embeddings, model = self._store, self.loader.embeddings, loaded.model
        models = {image: self._model_for(loaded, image) for image in images}
        own = [image for image in images if models[image] is loaded]
        boxes = {image: (boxes_of(store, image) or ())[:MOST_CROPS] for image in own}
        embeddings.of(model, [(image, each.box) for image in own for each in boxes[image][1:]])
        frames = {*own, *(other for image in own if context for other in self._context(image))}
        embeddings.of_images(model, [f for f in frames if embeddings.can_make(model, f)])
        return models

    def _model_for(self, loaded: LoadedModel, image: int) -> LoadedModel | None:
        """An evicted image that the serving backbone never saw has the frozen one's embeddings."""
        if self.loader.embeddings.can_make(loaded.model, image):
            return loaded
        has_frozen = self.loader.embeddings.can_make(self._store.models.frozen(), image)
        return self.loader.frozen() if has_frozen else None

    def _write(
        self, serving: LoadedModel, models: Mapping[int, LoadedModel | None], *, first: bool
    ) -> None:
        store, stored = self._store, cache(self.loader.embeddings.stored)
        # A species may have been renamed since these heads were fitted.
        known = serving.classifier.species
        names = dict(zip(known, store.renames.present(known, serving.last_rename), strict=True))
        for image, loaded in models.items():
            if loaded:
                prediction, model = self._classify(loaded, image, stored, first), loaded.model.id
            else:  # nothing of it is left to score, until its card returns
                prediction, model = store.predictions.current(image)
            renamed = replace(prediction, species=names.get(prediction.species, prediction.species))
            store.predictions.put(image, renamed, model, 0 if first else serving.head_version)

    def _classify(
        self, loaded: LoadedModel, image: int, stored: Callable[..., Floats | None], first: bool
    ) -> Prediction:
        """Just after a swap, an earlier frame may have no embedding yet, and is left out."""
        store, classifier = self._store, loaded.classifier
        frames = self._context(image) if classifier.head else ()
        earlier = [each for f in frames if (each := stored(loaded.model, f)) is not None]
        key_frame = None
        if classifier.teacher_head:
            key_frame = self._key_frame(image, partial(stored, loaded.teacher))
        subject = Subject(
            lambda box: self.loader.embeddings.of(loaded.model, [(image, box)])[0],
            boxes_of(store, image),
            key_frame,
        )
        tracker = self._trackers.of(loaded, store.deployments.of_image(image)) if first else None
        return classifier.classify(subject, earlier, tracker)

    def _key_frame(self, image: int, stored: Callable[[int], Floats | None]) -> KeyFrame | None:
        """Until the teacher has seen it, the next best that it has seen stands in."""
        store = self._store
        segments = store.events.segments(store.images.event_of(image))
        place = next(place for place, frames in enumerate(segments) if image in frames)
        first = max(0, place - CONTEXT_FRAMES * store.images.is_dated(image))
        *earlier, key = (
            next((frame for frame in frames if stored(frame) is not None), None)
            for frames in segments[first : place + 1]
        )
        if key is None:
            return None
        boxes, features = boxes_of(store, key), [stored(f) for f in (key, *earlier[::-1]) if f]
        own, *before = (each for each in features if each is not None)
        return KeyFrame(own, None if boxes is None else best_box(boxes), key == image, before)

    def _context(self, image: int) -> list[int]:
        """An undated event may be any files that were copied together."""
        is_dated = self._store.images.is_dated(image)
        return self._store.events.before(image, CONTEXT_FRAMES) if is_dated else []


def settle_all(station: Station) -> None:
    Settler(station).settle()
