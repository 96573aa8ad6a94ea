"""The small copies. An image that has lost its copy keeps all that it is scored from."""

import zlib
from collections.abc import Collection

from edge_agoe.errors import Refusal
from edge_agoe.store.database import Table
from edge_agoe.store.facts import Counter
from edge_agoe.store.heads import Heads
from edge_agoe.store.predictions import Predictions

_HAS_NO_EMBEDDING = """not exists (
    select 1 from embeddings where model in (select id from models) and embeddings.image = frame.id
)"""


class LostCopy(Refusal):
    pass


class Copies(Table):
    restored = Counter("restored_copies")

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

    def thumbnail(self, image: int) -> bytes | None:
        """Of one that is evicted."""
        png: bytes | None = self._db.value("select png from thumbnails where image = ?", image)
        return png

    def evict(self, image: int, thumbnail: bytes | None = None) -> None:
        self._db.write("delete from copies where image = ?", image)
        self._db.write("update images set evicted = 1 where id = ?", image)
        self._db.write("update crops set jpeg = x'' where image = ?", image)
        if thumbnail:
            self._db.insert("thumbnails", image=image, png=thumbnail)

    def restore(self, image: int, jpeg: bytes) -> None:
        """Whatever it has missed meanwhile is then made up."""
        self.add(image, jpeg)
        self.restored.add(1)
        self._db.write("update images set evicted = 0 where id = ?", image)
        self._db.write("delete from thumbnails where image = ?", image)
        self._db.write("update detections set inputs = null, stale = 2 where image = ?", image)
        Predictions(self._db).outdate(image)
        if self._db.value("select 1 from labels where image = ? and current", image):
            Heads(self._db).advance()

    def evictable(self, but: Collection[int], newest: int, limit: int, *, seen: bool) -> list[int]:
        """The oldest first, leaving out those in `but` and so many of the `newest`.

        A labelled image ages a quarter as fast. With `seen`, the second look has finished with it.
        """
        sql = """
            select id from (
                select id, (select max(id) from images) - id as age from images
                where not evicted and failure is null and second_look_done >= ?
                    and id not in (select value from json_each(?))
            ) as kept where age >= ?
            order by age * iif(id in (select image from labels where current), 0.25, 1)
            desc limit ?
        """
        return self._db.column(sql, seen, but, newest, limit)

    def evicted(self, after_file: int, *, incomplete_only: bool = False) -> list[int]:
        """Those whose files were seen after that one, the newest last.

        An incomplete one has no embedding, or has boxes that the teacher has not seen.
        """
        sql = f"""
            select distinct frame.id from files cross join images on images.id = image
            cross join images as frame on frame.id = images.id or frame.clip = images.clip
            where files.id > ? and frame.evicted and (
                not ? or not frame.second_look_done and 'teacher' in (select name from facts)
                or {_HAS_NO_EMBEDDING}
            ) order by 1
        """
        return self._db.column(sql, after_file, incomplete_only)

    def count_unscorable(self) -> int:
        """Evicted with no embedding left, as earlier versions did it."""
        sql = f"select count(*) from images as frame where evicted and {_HAS_NO_EMBEDDING}"
        return int(self._db.value(sql))

    def count_evicted(self) -> int:
        return int(self._db.value("select count(*) from images where evicted"))
