"""Immutable files, each named by the SHA-256 of its bytes."""

import errno
import hashlib
import logging
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal

log = logging.getLogger(__name__)


class DamagedFile(Refusal):
    pass


class FileStore:
    """Only the holder of the trainer's lock may `put`, `keep_spares` or `keep_only`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._spares = folder / "spares"

    def put(self, data: bytes, suffix: str) -> str:
        """Return the file's name once it would survive a power cut, so that a row may name it."""
        name = hashlib.sha256(data).hexdigest() + suffix
        write_durably(self.folder / name, data, partial=self.folder / "partial")
        return name

    def get(self, name: str) -> bytes:
        """A damaged file is made again from its spare, if it has one."""
        try:
            return _checked(self.folder / name)
        except DamagedFile as damage:
            with suppress(DamagedFile):
                data = _checked(self._spares / name)
                log.warning("%s Its spare takes its place.", damage)
                with suppress(OSError):
                    write_durably(self.folder / name, data)
                return data
            raise

    def keep_spares(self, names: Collection[str]) -> None:
        spares = FileStore(self._spares)
        spares.keep_only(names)
        for name in names:
            try:
                spares.get(name)
            except DamagedFile:
                with suppress(DamagedFile):
                    spares.put(self.get(name), Path(name).suffix)

    def keep_only(self, names: Collection[str]) -> None:
        for path in self.paths():
            if path.name not in names:
                path.unlink()

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9a-f]" * 64 + ".*"))


def _checked(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EIO):
            raise
        raise DamagedFile(f"{path} cannot be read: {error.strerror}.") from error
    if hashlib.sha256(data).hexdigest() != path.stem:
        raise DamagedFile(f"{path} is damaged: its bytes no longer match its hash.")
    return data
