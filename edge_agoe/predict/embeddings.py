"""The embeddings of the station's images and crops, each computed once for each backbone."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain, count, groupby

import numpy as np

from edge_agoe.models.encoder import Encoder, embed, embed_crops
from edge_agoe.models.heads.head import classes
from edge_agoe.online.ridge import Floats, LinearHead, fit_ridge
from edge_agoe.online.views import join
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.originals import crops_of
from edge_agoe.progress import in_batches
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.records.examples import Example
from edge_agoe.store import Store
from edge_agoe.store.models import Model
from edge_agoe.vision.scenery import SAME_PLACE
from edge_agoe.workers import workers

_AT_ONCE = 16

Region = tuple[int, Box]  # an image, and a box in it


class EmbeddingCache:
    def __init__(
        self, store: Store, load_encoder: Callable[[Model], Encoder], views: int | None = None
    ) -> None:
        """An encoder is loaded only if an embedding is missing, and only the last one is kept."""
        self._store, self._encoder = store, lru_cache(1)(load_encoder)
        self.views = views or store.detections.views()

    def of(self, model: Model, regions: Sequence[Region]) -> Floats:
        """The head's features, in a row for each. What is not yet stored is made, and stored."""
        features: Floats = np.empty(0, np.float32)
        for done, few in zip(count(0, _AT_ONCE), in_batches(regions, _AT_ONCE, "Embedded")):
            rows = self._vectors(model, [(image, WHOLE) for image, _ in few], self._embed_frames)
            if self.views > 1:
                crops = self._vectors(model, few, self._embed_crops)
                rows = list(map(join, rows, crops, [box for _, box in few]))
            if not done:
                features = np.empty((len(regions), len(rows[0])), np.float32)
            features[done : done + len(few)] = rows
        return features

    def can_make(self, model: Model, image: int) -> bool:
        """An evicted image has only the embeddings that were made before."""
        store = self._store
        return store.copies.has(image) or store.embeddings.get(model.id, image) is not None

    def stored(self, model: Model, image: int, species: str | None = None) -> Floats | None:
        """One row, if it needs no model to run. That is how the teacher's are read."""
        _, box = self._region(image, species)
        if (frame := self._store.embeddings.get(model.id, image)) is None:
            return None
        crop = frame if box.is_whole else self._stored(model, image, box)
        if crop is None:
            return None
        return join(frame, crop, box) if self.views > 1 else frame.astype(np.float32)

    def of_images(self, model: Model, images: Sequence[int]) -> Floats:
        return self.of(model, [self._region(image) for image in images])

    def of_examples(self, model: Model, examples: Sequence[Example]) -> Floats:
        return self.of(model, [self._region(each.image, each.species) for each in examples])

    def fit_ridge(self, model: Model, examples: Sequence[Example]) -> LinearHead:
        """An uncalibrated head, with its outputs in the order of `classes(examples)`."""
        species, targets = classes(examples)
        return fit_ridge(self.of_examples(model, examples), targets, len(species))

    def _region(self, image: int, species: str | None = None) -> Region:
        return image, best_box_of(self._store, image, species) if self.views > 1 else WHOLE

    def _stored(self, model: Model, image: int, box: Box) -> Floats | None:
        """No crop can be cut from an evicted image, so the nearest one stands in, or the frame."""
        store = self._store
        vector = store.embeddings.get(model.id, image, box)
        if vector is not None or store.copies.has(image):
            return vector
        near = [each for each in store.crops.boxes(image) if each.overlap(box) >= SAME_PLACE]
        boxes = [*sorted(near, key=box.overlap, reverse=True), WHOLE]
        vectors = (store.embeddings.get(model.id, image, each) for each in boxes)
        return next((each for each in vectors if each is not None), None)

    def _vectors(
        self,
        model: Model,
        regions: Sequence[Region],
        make: Callable[[Encoder, Sequence[Region]], Iterable[Floats]],
    ) -> list[Floats]:
        store = self._store
        stored = {region: self._stored(model, *region) for region in regions}
        vectors = {region: vector for region, vector in stored.items() if vector is not None}
        if missing := [region for region in stored if region not in vectors]:
            vectors |= zip(missing, make(self._encoder(model), missing), strict=True)
            with store.transaction():
                for image, box in missing:
                    store.embeddings.put(model.id, image, vectors[image, box], box)
        return [vectors[region] for region in regions]

    def _embed_frames(self, encoder: Encoder, regions: Sequence[Region]) -> Iterable[Floats]:
        copies = [self._store.copies.of(image) for image, _ in regions]
        made = workers.map(partial(embed, encoder), in_batches(copies, encoder.batch))
        return chain.from_iterable(made)

    def _embed_crops(self, encoder: Encoder, regions: Sequence[Region]) -> Iterable[Floats]:
        """On this thread, since a new image's transaction must not wait for the workers."""
        by_image = groupby(regions, key=lambda region: region[0])
        crops = (crops_of(self._store, image, [b for _, b in each]) for image, each in by_image)
        return embed_crops(encoder, list(chain.from_iterable(crops)))
