"""A fleet's database and files, opened."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import File
from edge_agoe.protocol.signing import Signer
from edge_agoe.server.objects import Bucket, Folder
from edge_agoe.server.rejections import Unavailable
from edge_agoe.server.store.database import Database

DATABASE = "server.db"


@dataclass(frozen=True)
class Fleet:
    database: Database
    objects: Folder | Bucket
    signer: Signer

    def read(self, file: File) -> bytes:
        data = self.objects.read(file.sha256, 0, file.size)
        if not data or File.of(data) != file:
            raise Unavailable(f"The file {file.sha256} is damaged. Restore it from a backup.")
        return data


@contextmanager
def open_fleet(
    data: Path | None,
    database: str | None = None,
    bucket: str | None = None,
    *,
    create: bool = False,
) -> Iterator[Fleet]:
    """`data` holds whichever of the database and the files has no other place."""
    place: Path | str
    objects: Folder | Bucket
    if database and bucket:
        place, objects = database, Bucket(bucket)
    elif data is None:
        raise Refusal("Give --data DIR, or both --database and --bucket.")
    else:
        place = database or data / DATABASE
        if not create and not database and not (data / DATABASE).exists():
            raise Refusal(f"No server in {data}. Check --data, or run `edge-agoe server run`.")
        data.mkdir(0o700, parents=True, exist_ok=True)
        objects = Bucket(bucket) if bucket else Folder(data / "files")
    with closing(Database(place)) as opened:
        yield Fleet(opened, objects, Signer(opened.signing_seed))
