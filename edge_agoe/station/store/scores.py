"""What models make of images: embeddings, heads and predictions."""

import json
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from edge_agoe.online.ridge import Floats, LinearHead
from edge_agoe.station.species import UNKNOWN
from edge_agoe.station.store.database import Database

EMBEDDING_TYPE = np.dtype("<f2")
_HEAD_TYPE = np.dtype("<f4")


@dataclass(frozen=True)
class Head:
    id: int
    model: str
    revision: int
    species: list[str]
    linear: LinearHead


@dataclass(frozen=True)
class Prediction:
    species: str
    confidence: float | None
    model: str
    head: int


class Scores:
    def __init__(self, db: Database) -> None:
        self._db = db

    def embedding(self, model: str, image: int) -> Floats | None:
        blob = self._db.value(
            "select vector from embeddings where model = ? and image = ?", model, image
        )
        return None if blob is None else np.frombuffer(blob, EMBEDDING_TYPE)

    def add_embedding(self, model: str, image: int, vector: Floats) -> None:
        blob = vector.astype(EMBEDDING_TYPE).tobytes()
        self._db.write("insert or ignore into embeddings values (?, ?, ?)", model, image, blob)

    def keep_embeddings(self, models: Collection[str]) -> None:
        for model in self._db.column("select id from models"):
            if model not in models:
                self._db.write("delete from embeddings where model = ?", model)

    def head(self, model: str, revision: int) -> Head | None:
        sql = "select id, species, weight, bias from heads where model = ? and revision = ?"
        for id_, names, weight, bias in self._db.rows(sql, model, revision):
            species = json.loads(names)
            linear = LinearHead(
                np.frombuffer(weight, _HEAD_TYPE).reshape(-1, len(species) or 1),
                np.frombuffer(bias, _HEAD_TYPE),
            )
            return Head(id_, model, revision, species, linear)
        return None

    def replace_head(
        self, model: str, revision: int, species: list[str], linear: LinearHead
    ) -> Head:
        """Only one head is kept: any other can be fitted again from the labels."""
        self._db.write("delete from heads")
        id_ = self._db.insert(
            "heads",
            model=model,
            revision=revision,
            species=json.dumps(species),
            weight=linear.weight.astype(_HEAD_TYPE).tobytes(),
            bias=linear.bias.astype(_HEAD_TYPE).tobytes(),
        )
        return Head(id_, model, revision, species, linear)

    def set_prediction(self, image: int, prediction: Prediction) -> None:
        """An image's first prediction is kept for good, beside its current one."""
        self._db.write(
            """
            insert into predictions values (?, ?, ?, ?, ?, ?, ?, ?)
            on conflict (image) do update set species = excluded.species,
                confidence = excluded.confidence, model = excluded.model, head = excluded.head
            where excluded.head > head
            """,
            image,
            *(prediction.species, prediction.confidence, prediction.model) * 2,
            prediction.head,
        )

    def first_prediction(self, image: int) -> str:
        return str(self._db.value("select first_species from predictions where image = ?", image))

    def stale(self, head: int, limit: int) -> list[int]:
        """Images last scored by an earlier head, the newest first."""
        sql = "select image from predictions where head < ? order by head desc, image desc limit ?"
        return self._db.column(sql, head, limit)

    def count_stale(self, head: int) -> int:
        return int(self._db.value("select count(*) from predictions where head < ?", head))

    def accuracy(self) -> tuple[int, int]:
        """How many first predictions a later label confirmed, and how many it checked."""
        right, checked = self._db.rows(
            """
            select count(*) filter (where labels.species = first_species), count(distinct image)
            from labels join predictions using (image) where current and first_species != ?
            """,
            UNKNOWN,
        )[0]
        return right, checked
