"""Which processes are using a state folder, and which of them is its daemon."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.locks import try_lock

_DAEMON = "daemon.lock"


@contextmanager
def using(state: Path, *, alone: bool = False) -> Iterator[None]:
    """Every process that has a station open holds its folder, and a restore holds it alone."""
    folder = os.open(state, os.O_RDONLY)
    try:
        if not try_lock(folder, fcntl.LOCK_EX if alone else fcntl.LOCK_SH):
            raise Refusal(
                f"{state} is in use. Stop the daemon, the page and any other command on it."
                if alone
                else f"{state} is being restored. Wait for that to end."
            )
        yield
    finally:
        os.close(folder)


@contextmanager
def sole_daemon(state: Path) -> Iterator[None]:
    """The lock's file holds the daemon's process id, and then its current error, if any."""
    with (state / _DAEMON).open("a") as file:
        # `daemon_pid` holds the lock for an instant, so one failure does not prove a daemon.
        for _ in range(10):
            if try_lock(file, fcntl.LOCK_EX):
                break
            time.sleep(0.05)
        else:
            raise Refusal(
                f"A daemon (process {daemon_pid(state)}) is already running on {state}. "
                "Stop it, or choose another --state."
            )
        write_daemon_error(state, "")
        yield


def write_daemon_error(state: Path, error: str) -> None:
    """Written in place, which works on a full disk and when the database has failed."""
    with suppress(OSError), (state / _DAEMON).open("r+", errors="backslashreplace") as file:
        file.write(f"{os.getpid()}\n{error}")
        file.truncate()


def daemon_pid(state: Path) -> int | None:
    process = _read_daemon_lock(state)[0]
    return int(process) if process.isdecimal() else None


def daemon_error(state: Path) -> str | None:
    return _read_daemon_lock(state)[2] or None


def _read_daemon_lock(state: Path) -> tuple[str, str, str]:
    with suppress(FileNotFoundError), (state / _DAEMON).open(errors="replace") as file:
        if not try_lock(file, fcntl.LOCK_SH):
            return file.read().partition("\n")
    return "", "", ""
