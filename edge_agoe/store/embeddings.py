"""Each backbone's embeddings of the images, and of their crops."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from edge_agoe.models.encoder import EMBEDDING_TYPE
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.store.crops import CROP, crop_key
from edge_agoe.store.database import AMONG, Table

if TYPE_CHECKING:
    from edge_agoe.online.ridge import Floats


class Embeddings(Table):
    def get(self, model: str, image: int, box: Box = WHOLE) -> "Floats | None":
        """None too if it is damaged enough to spoil a head: 0x4000 marks 2 or more, or NaN."""
        import numpy as np  # not at the top, where `label` and `status` would wait for it

        if box.is_whole:
            sql = "select vector from embeddings where model = ? and image = ?"
            blob = self._db.value(sql, model, image)
        else:
            sql = f"select vector from crop_embeddings where model = ? and crop = ({CROP})"
            blob = self._db.value(sql, model, image, crop_key(box))
        if blob is None or (np.frombuffer(blob, "<u2") & 0x4000).any():
            return None
        return np.frombuffer(blob, EMBEDDING_TYPE)

    def latest_image(self, model: str) -> int | None:
        sql = "select image from embeddings join copies using (image) where model = ?"
        return int(self._db.value(f"{sql} order by 1 desc limit 1", model) or 0) or None

    def put(self, model: str, image: int, vector: "Floats", box: Box = WHOLE) -> None:
        blob = vector.astype(EMBEDDING_TYPE).tobytes()
        if box.is_whole:
            self._db.write("insert or replace into embeddings values (?, ?, ?)", model, image, blob)
        else:
            sql = f"insert or replace into crop_embeddings select id, ?, ? from ({CROP})"
            self._db.write(sql, model, blob, image, crop_key(box))

    def keep_only(self, models: Collection[str]) -> None:
        for model in set(self._db.column("select id from models")).difference(models):
            self._db.write("delete from embeddings where model = ?", model)
        sql = f"delete from crop_embeddings where model not {AMONG}"
        self._db.write(sql, models)
