"""The daemon's hold on its trainer: a child process, whose memory goes back when it exits."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from edge_agoe.station.learning.schedule import learning_due
from edge_agoe.station.state import Station

log = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 30
LONGEST_BACKOFF_SECONDS = 3600


class Supervisor:
    def __init__(self, station: Station, command: Sequence[str]) -> None:
        self._station = station
        self._command = command
        self._child: subprocess.Popen[bytes] | None = None
        self._considered: int | None = None  # the revision of the labels when last looked at
        self._retry_at = 0.0
        self._backoff = FIRST_BACKOFF_SECONDS
        self.failure: str | None = None

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def tend(self) -> None:
        """Collect a trainer that has ended, and start one if labels have made learning due."""
        if self._child and (code := self._child.poll()) is not None:
            self._child = None
            self._ended(code)
        if self._child or time.monotonic() < self._retry_at:
            return
        revision = self._station.store.labels.revision()
        if revision != self._considered:
            if learning_due(self._station):
                self._child = start_child(self._station, self._command)
                log.info("Learning is due: started the trainer (process %d).", self._child.pid)
            self._considered = revision

    def stop(self) -> None:
        """A round that is cut short was never committed, and runs again in full."""
        if self._child:
            self._child.terminate()
            self._child.wait()
            self._child = None

    def _ended(self, code: int) -> None:
        if code == 0:
            self.failure, self._backoff = None, FIRST_BACKOFF_SECONDS
            return
        how = (
            f"was killed ({signal.strsignal(-code)})" if code < 0 else f"failed (exit code {code})"
        )
        self.failure = f"The trainer {how}. Run `edge-agoe adapt` to see why."
        log.error("%s The next try is in %d s.", self.failure, self._backoff)
        self._considered, self._retry_at = None, time.monotonic() + self._backoff
        self._backoff = min(2 * self._backoff, LONGEST_BACKOFF_SECONDS)
        with self._station.store.transaction():
            self._station.store.facts["trainer_failure"] = self.failure


def start_child(station: Station, command: Sequence[str]) -> "subprocess.Popen[bytes]":
    """Start a command with this station's settings, at a lower priority than classification."""
    environment = os.environ | station.settings.as_environment()
    child = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    with suppress(ProcessLookupError):
        os.setpriority(os.PRIO_PROCESS, child.pid, min(19, os.nice(0) + 10))
    return child
