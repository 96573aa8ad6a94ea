"""The embeddings of the station's images and crops, each computed once for each backbone."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from edge_agoe.boxes import Box
from edge_agoe.inference.encoder import Encoder, embed, embed_crops
from edge_agoe.inference.examples import Example
from edge_agoe.inference.head import classes
from edge_agoe.online.ridge import Floats, LinearHead, fit_ridge
from edge_agoe.online.views import join
from edge_agoe.progress import Progress
from edge_agoe.serving.focus import focus_of
from edge_agoe.serving.originals import crop_of
from edge_agoe.store import Store
from edge_agoe.store.models import Model
from edge_agoe.workers import in_batches, workers

_STORED_AT_ONCE = 16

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
        progress, done = Progress("Embedded"), 0
        for few in in_batches(regions, _STORED_AT_ONCE):
            rows = self._frames(model, [image for image, _ in few])
            if self.views > 1:
                crops = self._crops(model, few)
                rows = [
                    join(frame, crop, box)
                    for frame, crop, (_, box) in zip(rows, crops, few, strict=True)
                ]
            if not done:
                features = np.empty((len(regions), len(rows[0])), np.float32)
            features[done : done + len(few)] = rows
            progress.update(done := done + len(few), len(regions))
        return features

    def of_images(self, model: Model, images: Sequence[int]) -> Floats:
        return self.of(model, [(image, focus_of(self._store, image)) for image in images])

    def of_examples(self, model: Model, examples: Sequence[Example]) -> Floats:
        store = self._store
        return self.of(model, [(e.image, focus_of(store, e.image, e.species)) for e in examples])

    def fit_ridge(self, model: Model, examples: Sequence[Example]) -> LinearHead:
        """An uncalibrated head, with its outputs in the order of `classes(examples)`."""
        species, targets = classes(examples)
        return fit_ridge(self.of_examples(model, examples), targets, len(species))

    def _frames(self, model: Model, images: Sequence[int]) -> list[Floats]:
        store = self._store
        stored = {image: store.embeddings.get(model.id, image) for image in images}
        vectors = {image: vector for image, vector in stored.items() if vector is not None}
        if missing := [image for image in stored if image not in vectors]:
            encoder, copies = self._encoder(model), [store.copies.of(image) for image in missing]
            made = workers.map(partial(embed, encoder), in_batches(copies, encoder.batch))
            vectors |= zip(missing, chain.from_iterable(made), strict=True)
            with store.transaction():
                for image in missing:
                    store.embeddings.put(model.id, image, vectors[image])
        return [vectors[image] for image in images]

    def _crops(self, model: Model, regions: Sequence[Region]) -> list[Floats]:
        """On this thread, since a new image's transaction must not wait for the workers."""
        store = self._store
        stored = {region: store.embeddings.get(model.id, *region) for region in regions}
        vectors = {region: vector for region, vector in stored.items() if vector is not None}
        if missing := [region for region in stored if region not in vectors]:
            crops = [crop_of(store, *region) for region in missing]
            vectors |= zip(missing, embed_crops(self._encoder(model), crops), strict=True)
            with store.transaction():
                for image, box in missing:
                    store.embeddings.put(model.id, image, vectors[image, box], box)
        return [vectors[region] for region in regions]
