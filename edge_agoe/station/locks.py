"""Locks between processes. The kernel releases them when their holder dies, however it dies."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from edge_agoe.errors import Refusal

log = logging.getLogger(__name__)


@contextmanager
def exclusive(path: Path, waiting_notice: str = "") -> Iterator[None]:
    """Wait for the lock, and hold it."""
    with path.open("a") as file:
        if not _take(file, fcntl.LOCK_EX):
            if waiting_notice:
                log.info(waiting_notice)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def sole_daemon(state: Path) -> Iterator[None]:
    with (state / "daemon.lock").open("a") as file:
        # `daemon_pid` holds the lock for an instant, so one failure does not prove a daemon.
        for _ in range(10):
            if _take(file, fcntl.LOCK_EX):
                break
            time.sleep(0.05)
        else:
            raise Refusal(
                f"A daemon (process {daemon_pid(state)}) is already running on {state}. "
                "Stop it, or choose another --state."
            )
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield


def daemon_pid(state: Path) -> int | None:
    path = state / "daemon.lock"
    if not path.exists():
        return None
    with path.open() as file:
        return None if _take(file, fcntl.LOCK_SH) else int(file.read() or 0) or None


def _take(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
