"""Files: hashing one, and writing one so that a power cut leaves it whole or as it was."""

import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


def write_durably(
    path: Path, data: bytes, *, partial: Path | None = None, private: bool = False
) -> None:
    """A sole writer names its `partial` file, so that kills cannot leave a heap of them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial or path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        partial.touch(0o600 if private else 0o666)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    flush(path.parent, path.parent.parent)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """For text that a user asked for. A file that is there stays until the new one is whole.

    With none there, a failure leaves what was written, which may be all that a damaged station has.
    """
    old = path.resolve() if path.is_file() else None
    new = old.with_name(f"{uuid.uuid4().hex}.partial") if old else path
    try:
        with new.open("w", newline="", encoding="utf-8") as file:
            if old:
                with suppress(OSError):  # FAT has no modes
                    shutil.copymode(old, new)
            yield file
        if new.is_file():  # and not a pipe
            flush(new)
        if old:
            new.replace(old)
    finally:
        if old:
            new.unlink(missing_ok=True)


def flush(*paths: Path) -> None:
    """A file's bytes, or a folder's names."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def signature_of(status: os.stat_result) -> str:
    """The change time catches new permissions, and a copy that keeps the size and the date."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def sha256_of(path: Path, size: int = sys.maxsize) -> str:
    """Of its first `size` bytes, in pieces, as a clip may be larger than the memory."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(min(2**20, size - file.tell())):
            digest.update(piece)
    return digest.hexdigest()
