"""One backbone's embeddings of the station's images, each computed once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from edge_agoe.online.ridge import Floats, LinearHead, fit_ridge
from edge_agoe.station.memory import classes
from edge_agoe.station.progress import Progress
from edge_agoe.station.state import Station
from edge_agoe.station.store.labels import Example
from edge_agoe.station.store.models import Model
from edge_agoe.station.store.scores import EMBEDDING_TYPE
from edge_agoe.vision.runtime import Runtime

_BATCH = 64


class Embedder:
    def __init__(self, station: Station, model: Model) -> None:
        self._station = station
        self.model = model

    @cached_property
    def runtime(self) -> Runtime:
        onnx = self._station.model_files.get(self.model.onnx)
        return Runtime(onnx, self._station.settings.provider)

    def embed(self, small_copy: bytes) -> Floats:
        """Rounded as the store rounds it, so that scoring an image again gives the same answer."""
        return self.runtime.embed(small_copy).astype(EMBEDDING_TYPE)

    def of(self, images: Sequence[int]) -> Floats:
        """A row for each image. Those not yet stored are made from the small copies, and stored."""
        store, model = self._station.store, self.model.id
        found = {image: store.scores.embedding(model, image) for image in images}
        vectors = {image: vector for image, vector in found.items() if vector is not None}
        missing = [image for image in found if image not in vectors]
        progress = Progress("Embedded")
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            vectors |= {image: self.embed(store.images.small_copy(image)) for image in batch}
            with store.transaction():
                for image in batch:
                    store.scores.add_embedding(model, image, vectors[image])
            progress.update(start + len(batch), len(missing))
        return np.array([vectors[image] for image in images], dtype=np.float32)

    def fit_head(self, examples: Sequence[Example]) -> LinearHead:
        """A ridge head on this backbone, with its outputs in the order of `classes(examples)`."""
        species, targets = classes(examples)
        return fit_ridge(self.of([example.image for example in examples]), targets, len(species))
