"""The embeddings of the station's images, each computed once for each backbone."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from edge_agoe.inference.encoder import Encoder, embed
from edge_agoe.inference.examples import Example
from edge_agoe.inference.head import classes
from edge_agoe.online.ridge import Floats, LinearHead, fit_ridge
from edge_agoe.progress import Progress
from edge_agoe.store import Store
from edge_agoe.store.models import Model
from edge_agoe.workers import in_batches, workers

_STORED_AT_ONCE = 16


class EmbeddingCache:
    def __init__(self, store: Store, load_encoder: Callable[[Model], Encoder]) -> None:
        """An encoder is loaded only if an embedding is missing, and only the last one is kept."""
        self._store, self._encoder = store, lru_cache(1)(load_encoder)

    def of(self, model: Model, images: Sequence[int]) -> Floats:
        """A row for each image. Those not yet stored are made from the small copies, and stored."""
        vectors = {image: self._store.embeddings.get(model.id, image) for image in images}
        missing = [image for image, vector in vectors.items() if vector is None]
        progress, done = Progress("Embedded"), 0
        for batch in in_batches(missing, _STORED_AT_ONCE):
            vectors |= self._embed(model, batch)
            progress.update(done := done + len(batch), len(missing))
        return np.array([vectors[image] for image in images], dtype=np.float32)

    def of_examples(self, model: Model, examples: Sequence[Example]) -> Floats:
        return self.of(model, [example.image for example in examples])

    def fit_ridge(self, model: Model, examples: Sequence[Example]) -> LinearHead:
        """An uncalibrated head, with its outputs in the order of `classes(examples)`."""
        species, targets = classes(examples)
        return fit_ridge(self.of_examples(model, examples), targets, len(species))

    def _embed(self, model: Model, images: Sequence[int]) -> dict[int, Floats]:
        store, encoder = self._store, self._encoder(model)
        copies = [store.copies.of(image) for image in images]
        made = workers.map(partial(embed, encoder), in_batches(copies, encoder.batch))
        vectors = dict(zip(images, chain.from_iterable(made), strict=True))
        with store.transaction():
            for image, vector in vectors.items():
                store.embeddings.put(model.id, image, vector)
        return vectors
