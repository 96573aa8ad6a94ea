"""The crops of an image's boxes. Eviction takes their pixels, and leaves their embeddings."""

import json
import zlib
from collections.abc import Iterable

from edge_agoe.records.boxes import Box
from edge_agoe.store.database import AMONG, Table

CROP = "select id from crops where image = ? and box = ?"


def crop_key(box: Box) -> str:
    return json.dumps([float(edge) for edge in box[:4]])


class Crops(Table):
    def of(self, image: int, box: Box) -> bytes | None:
        """None too if it is damaged, so that it is cut again."""
        sql = "select jpeg, crc32 from crops where image = ? and box = ?"
        rows = self._db.rows(sql, image, crop_key(box))
        return next((bytes(jpeg) for jpeg, crc32 in rows if crc32 == zlib.crc32(jpeg)), None)

    def put(self, image: int, box: Box, jpeg: bytes) -> None:
        sql = """
            insert into crops values (null, ?1, ?2, ?3, ?4)
            on conflict do update set jpeg = ?3, crc32 = ?4
        """
        self._db.write(sql, image, crop_key(box), jpeg, zlib.crc32(jpeg))

    def boxes(self, image: int) -> list[Box]:
        sql = "select box from crops where image = ? order by box"
        return [Box(*json.loads(box)) for box in self._db.column(sql, image)]

    def keep_only(self, image: int, boxes: Iterable[Box]) -> None:
        sql = f"delete from crops where image = ? and box not {AMONG}"
        self._db.write(sql, image, list(map(crop_key, boxes)))
