"""The paths at which images have been seen."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from edge_agoe.records.names import folded_parts
from edge_agoe.store.database import Table
from edge_agoe.store.facts import Fact

UNREAD = ":unread"  # ends a signature, which then matches no file

_SELECT = """
    select files.id, path, depth, size, signature, image, sha256, failure, captured_at, camera_time
    from files join images on images.id = image
"""


def named(name: str) -> str:
    """SQL for the files called `name`, with or without a suffix. "/" sorts just after "."."""
    return f"""
        files.name >= {name} and files.name < {name} || '/'
        and (files.name = {name} or files.name > {name} || '.')
    """


@dataclass(frozen=True)
class FileRecord:
    """A path as it was when it was read, and the image or the failure that it held."""

    id: int
    path: Path
    depth: int
    size: int
    signature: str
    image: int
    sha256: str | None
    failure: str | None
    captured_at: str | None
    camera_time: str | None


class Files(Table):
    # The folders of the latest daemon that was meant to keep running.
    watched = Fact[list[str]]("watched", json.loads, json.dumps)

    def add(self, root: Path, path: Path, size: int, signature: str, image: int) -> None:
        key = os.fsencode(path)
        self._db.write("delete from files where path = ? and image = ?", key, image)
        self._db.insert(
            "files",
            path=key,
            name=folded_parts(path)[-1],
            depth=len(path.relative_to(root).parts),
            size=size,
            signature=signature,
            image=image,
        )

    def at(self, path: Path) -> FileRecord | None:
        """What the path held when it was last read."""
        found = self._select("path = ? order by files.id desc limit 1", os.fsencode(path))
        return found[0] if found else None

    def signature_at(self, path: Path) -> str | None:
        sql = "select signature from files where path = ? order by id desc limit 1"
        signature: str | None = self._db.value(sql, os.fsencode(path))
        return signature

    def named(self, folded_name: str) -> list[FileRecord]:
        """Those with that name, or with a suffix after it."""
        return self._select(named("?1"), folded_name)

    def unread(self, path: Path, size: int) -> list[FileRecord]:
        """With that name and size, at any path, whose reading is to be tried again."""
        where = f"files.name = ? and size = ? and signature glob '*{UNREAD}'"
        return self._select(where, folded_parts(path)[-1], size)

    def beside(self, file: FileRecord) -> list[FileRecord]:
        """The readable ones that were seen just before and after it."""
        where = "failure is null and files.id {} ? order by files.id {} limit 1"
        sides = where.format("<", "desc"), where.format(">", "asc")
        return [each for side in sides for each in self._select(side, file.id)]

    def of(self, image: int) -> list[FileRecord]:
        return self._select("image = ? order by files.id", image)

    def latest_id(self) -> int:
        return int(self._db.value("select max(id) from files") or 0)

    def _select(self, where: str, *parameters: object) -> list[FileRecord]:
        rows = self._db.stream(f"{_SELECT} where {where}", *parameters)
        return [FileRecord(id_, Path(os.fsdecode(path)), *rest) for id_, path, *rest in rows]
