"""Locks between processes. The kernel frees them when their holder dies, however it dies."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

log = logging.getLogger(__name__)


@contextmanager
def exclusive(path: Path, waiting_notice: str = "") -> Iterator[None]:
    """Wait for the lock, and hold it."""
    with path.open("a") as file:
        _wait_for(file, waiting_notice)
        yield


@contextmanager
def exclusive_folder(folder: Path, waiting_notice: str = "") -> Iterator[None]:
    """The same for a folder of the user's, in which no lock file is to be left."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _wait_for(descriptor, waiting_notice)
        yield
    finally:
        os.close(descriptor)


def try_lock(file: TextIO | int, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait_for(file: TextIO | int, notice: str) -> None:
    if not try_lock(file, fcntl.LOCK_EX):
        if notice:
            log.info(notice)
        fcntl.flock(file, fcntl.LOCK_EX)
