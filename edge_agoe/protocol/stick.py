"""The same documents and files in a folder, for stations with no link. Many can share one."""

from pathlib import Path
from typing import Literal

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import MAX_BODY_BYTES, File
from edge_agoe.protocol.signing import Signed

Kind = Literal["reports", "replies"]

_SIGNATURE_LINE = 129


class Stick:
    """A document is named for its station's public key, and its first line is its signature."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise Refusal(f"{folder} is not a folder. Give the place where the stick is mounted.")
        self._root = folder / "edge-agoe"

    def stations(self, kind: Kind) -> list[str]:
        return sorted(path.name for path in (self._root / kind).glob("[0-9a-f]" * 64))

    def path(self, kind: Kind, station: str) -> Path:
        return self._root / kind / station

    def read(self, kind: Kind, station: str) -> Signed | None:
        data = _read(self.path(kind, station), _SIGNATURE_LINE + MAX_BODY_BYTES)
        if data is None:
            return None
        signature, _, body = data.partition(b"\n")
        return Signed(body, signature.decode("ascii", "replace"))

    def write(self, kind: Kind, station: str, signed: Signed) -> None:
        write_durably(self.path(kind, station), f"{signed.signature}\n".encode() + signed.body)

    def has(self, file: File) -> bool:
        return self._whole(file) is not None

    def get(self, file: File) -> bytes:
        if (data := self._whole(file)) is None:
            raise Refusal(
                f"{self._root / 'files' / file.sha256} is missing or damaged. "
                "Write the stick again."
            )
        return data

    def put(self, file: File, data: bytes) -> None:
        write_durably(self._root / "files" / file.sha256, data)

    def _whole(self, file: File) -> bytes | None:
        data = _read(self._root / "files" / file.sha256, file.size)
        return data if data and File.of(data) == file else None


def _read(path: Path, most: int) -> bytes | None:
    """What lies past `most` is not read, and the signature or the hash then fails."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return file.read(most)
