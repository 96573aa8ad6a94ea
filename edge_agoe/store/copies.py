"""The small copies. An image that has lost its copy keeps its row, prediction and labels."""

import json
import zlib
from collections.abc import Collection

from edge_agoe.errors import Refusal
from edge_agoe.records.kinds import EMPTY
from edge_agoe.store.crops import Crops
from edge_agoe.store.database import Table
from edge_agoe.store.embeddings import Embeddings
from edge_agoe.store.heads import Heads
from edge_agoe.store.predictions import Predictions


class LostCopy(Refusal):
    pass


class Copies(Table):
    def of(self, image: int) -> bytes:
        """SQLite does not notice a changed bit. A damaged copy is evicted, to fail only once."""
        for jpeg, crc32 in self._db.rows("select jpeg, crc32 from copies where image = ?", image):
            if crc32 in (None, zlib.crc32(jpeg)):
                return bytes(jpeg)
            with self._db.transaction():
                self.evict(image)
                Heads(self._db).advance()
            raise LostCopy(f"The small copy of image {image} was damaged, and is dropped.")
        raise LostCopy(f"The small copy of image {image} is no longer kept.")

    def has(self, image: int) -> bool:
        return bool(self._db.value("select 1 from copies where image = ?", image))

    def equals(self, image: int, jpeg: bytes) -> bool:
        return bool(self._db.value("select jpeg = ? from copies where image = ?", jpeg, image))

    def add(self, image: int, jpeg: bytes) -> None:
        self._db.insert("copies", image=image, jpeg=jpeg, crc32=zlib.crc32(jpeg))

    def evict(self, image: int) -> None:
        self._db.write("delete from copies where image = ?", image)
        self._db.write("update images set evicted = 1 where id = ?", image)
        Embeddings(self._db).remove(image)
        Crops(self._db).keep_only(image, ())
        Predictions(self._db).set_fixed(image, True)

    def restore(self, image: int, jpeg: bytes) -> None:
        self.add(image, jpeg)
        self._db.write("update images set evicted = 0 where id = ?", image)
        Predictions(self._db).set_fixed(image, False)
        Heads(self._db).advance()

    def evictable(self, but: Collection[int], newest: int, limit: int) -> list[int]:
        """The oldest first, leaving out those in `but` and so many of the `newest`.

        An image that is called empty ages four times as fast, and a labelled one a quarter as fast.
        """
        sql = """
            select id from (
                select id, species, (select max(id) from images) - id as age
                from images join predictions on image = id
                where not evicted and id not in (select value from json_each(?))
            ) as kept where age >= ?
            order by age * case
                when exists (select 1 from labels where image = kept.id and current) then 0.25
                when species = ? then 4 else 1
            end desc limit ?
        """
        return self._db.column(sql, json.dumps(list(but)), newest, EMPTY, limit)
