"""Locks between processes. The kernel frees them when their holder dies, however it dies."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

log = logging.getLogger(__name__)


@contextmanager
def exclusive(path: Path, waiting_notice: str = "") -> Iterator[None]:
    """Wait for the lock, and hold it."""
    with path.open("a") as file:
        if not try_lock(file, fcntl.LOCK_EX):
            if waiting_notice:
                log.info(waiting_notice)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(file: TextIO | int, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
