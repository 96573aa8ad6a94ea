"""The one path from evidence to answer.

An event's answers are a function of its frames' boxes and embeddings, the second look at its key
frames, and the heads. An answer is current if its stored version is the heads'.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
from edge_agoe.records.kinds import EMPTY
from edge_agoe.records.prediction import CONTEXT_FRAMES, Prediction
from edge_agoe.records.visits import appearances
from edge_agoe.station.state import Station
from edge_agoe.store.copies import LostCopy
from edge_agoe.vision.thumbnails import is_night

# To a transaction. After a promotion each needs a new embedding, and a fresh image waits meanwhile.
BATCH = 32

Stored = Callable[..., Floats | None]  # a model's features of an image, if it has made them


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
        has_embedding = partial(store.embeddings.get, self.loader.current.model.id)
        embedded = [
            image
            for image in images
            if all(has_embedding(f) is not None for f in self._burst(image))
        ]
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
        stored = cache(self.loader.embeddings.stored)
        for image in embeddings:
            self._write(loaded, self._embed(loaded, [image]), stored, first=True)
        self._trackers.save()

    def _answer(self, images: Sequence[int] | None) -> None:
        store = self._store
        if not store.predictions.outdated(store.heads.version(), images, 1):
            return
        loaded = self.loader.refresh()
        due = store.images.in_order(store.predictions.outdated(loaded.head_version, images))
        for few in in_batches(due, BATCH, "Settled"):
            frames = [image for burst in self._bursts(loaded, few) for image in burst]
            models, stored = self._embed(loaded, frames), cache(self.loader.embeddings.stored)
            # The evidence is read again under the lock, as another process may be adding to it.
            with store.transaction():
                for burst in self._bursts(loaded, few):
                    models |= self._embed(loaded, [image for image in burst if image not in models])
                    self._write(loaded, {image: models[image] for image in burst}, stored)

    def _bursts(self, loaded: LoadedModel, images: Sequence[int]) -> Iterator[list[int]]:
        """Those that have an outdated answer among these images."""
        due = dict.fromkeys(self._store.predictions.outdated(loaded.head_version, images))
        while due:
            yield (burst := self._burst(next(iter(due))))
            due = {image: None for image in due if image not in burst}

    def _burst(self, image: int) -> list[int]:
        """An undated event may be any files that were copied together, so each stands alone."""
        store = self._store
        if not store.images.is_dated(image):
            return store.images.frames_with(image)
        return [*store.events.before(image, -1)[::-1], image, *store.events.after(image, -1)]

    def _embed(self, loaded: LoadedModel, images: Sequence[int]) -> dict[int, LoadedModel | None]:
        """Make the embeddings that are missing, and return the model that answers for each image.

        A crop is cut even if no head reads it yet, as the card may be gone by then.
        """
        store, embeddings, model = self._store, self.loader.embeddings, loaded.model
        models = {image: self._model_for(loaded, image) for image in images}
        own = [image for image in images if models[image] is loaded]
        boxes = {image: (boxes_of(store, image) or ())[:MOST_CROPS] for image in own}
        embeddings.of(model, [(image, each.box) for image in own for each in boxes[image][1:]])
        embeddings.of_images(model, own)
        return models

    def _model_for(self, loaded: LoadedModel, image: int) -> LoadedModel | None:
        """An evicted image that the serving backbone never saw has the frozen one's embeddings."""
        if self.loader.embeddings.can_make(loaded.model, image):
            return loaded
        has_frozen = self.loader.embeddings.can_make(self._store.models.frozen(), image)
        return self.loader.frozen() if has_frozen else None

    def _write(
        self,
        serving: LoadedModel,
        burst: Mapping[int, LoadedModel | None],
        stored: Stored,
        *,
        first: bool = False,
    ) -> None:
        store, version = self._store, 0 if first else serving.head_version
        models = {image: loaded for image, loaded in burst.items() if loaded}
        # A species may have been renamed since these heads were fitted.
        known = serving.classifier.species
        names = dict(zip(known, store.renames.present(known, serving.last_rename), strict=True))
        judged = dict(self._judge(serving, models, stored, first))
        for image, loaded in burst.items():
            if loaded:
                answer, model = judged[image], loaded.model.id
            else:  # nothing of it is left to score, until its card returns
                answer, model = store.predictions.current(image)
            renamed = replace(answer, species=names.get(answer.species, answer.species))
            store.predictions.put(image, renamed, model, version)

    def _judge(
        self, serving: LoadedModel, models: Mapping[int, LoadedModel], stored: Stored, first: bool
    ) -> Iterator[tuple[int, Prediction]]:
        store = self._store
        keys = {image: self._key_frame(each, image, stored) for image, each in models.items()}
        guesses = {i: self._classify(m, i, keys[i], stored, first) for i, m in models.items()}
        classifier = next(iter(models.values()), serving).classifier
        look = classifier.second_look if any(keys.values()) else classifier.first_look
        held_out = next((look.chances[image] for image in models if image in look.chances), None)
        runs = appearances(guesses, store.images.moment_of, lambda i: guesses[i].species == EMPTY)
        empties = [image for image in guesses if guesses[image].species == EMPTY]
        for run in filter(None, [*runs, empties]):
            at_night = partial(self._is_night, run[0])
            answers = look.naming.answer([guesses[image] for image in run], at_night)
            for image, answer in zip(run, answers, strict=True):
                yield image, answer if held_out is None else replace(answer, chances=held_out)

    def _is_night(self, image: int) -> bool:
        """One that has no picture left may have been."""
        copies = self._store.copies
        picture = copies.of(image) if copies.has(image) else copies.thumbnail(image)
        return not picture or is_night(picture)

    def _classify(
        self, loaded: LoadedModel, image: int, key: KeyFrame | None, stored: Stored, first: bool
    ) -> Prediction:
        """Just after a swap, an earlier frame may have no embedding yet, and is left out."""
        store, classifier = self._store, loaded.classifier
        has_context = classifier.head and store.images.is_dated(image)
        frames = store.events.before(image, CONTEXT_FRAMES) if has_context else ()
        earlier = [each for f in frames if (each := stored(loaded.model, f)) is not None]
        subject = Subject(
            lambda box: self.loader.embeddings.of(loaded.model, [(image, box)])[0],
            boxes_of(store, image),
            key,
        )
        tracker = self._trackers.of(loaded, store.deployments.of_image(image)) if first else None
        return classifier.classify(subject, earlier, tracker)

    def _key_frame(self, loaded: LoadedModel, image: int, vectors: Stored) -> KeyFrame | None:
        """Until the teacher has seen it, the next best that it has seen stands in."""
        if not loaded.classifier.teacher_head:
            return None
        store, stored = self._store, partial(vectors, loaded.teacher)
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


def settle_all(station: Station) -> None:
    Settler(station).settle()
