"""The daemon's hold on its trainer: a child process, whose memory goes back when it exits."""

import logging
import signal
import time
from collections.abc import Sequence

from edge_agoe.station.governor import BACKLOG, TRAINER_FAILURE, WAITS, obstacle
from edge_agoe.station.learning.schedule import learning_due
from edge_agoe.station.sensors import Sensors
from edge_agoe.station.state import Station
from edge_agoe.station.watcher.child import Child

log = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 30
LONGEST_BACKOFF_SECONDS = 3600
SENSE_SECONDS = 2.0


class Supervisor:
    def __init__(self, station: Station, command: Sequence[str], sensors: Sensors) -> None:
        self._station = station
        self._sensors = sensors
        self._child = Child(station, command)
        self._considered: tuple[int, int] | None = None  # the labels and rounds, when last seen
        self._due = False
        self._not_before = 0.0
        self._backoff = FIRST_BACKOFF_SECONDS
        self._waits = station.store.facts.get(WAITS)
        self.failure: str | None = None

    @property
    def is_running(self) -> bool:
        return self._child.is_running

    def tend(self, *, backlog: bool = False) -> None:
        """Collect a trainer that has ended, and start or stop one as the governor says."""
        if (code := self._child.collect()) is not None:
            self._not_before = 0
            self._ended(code)
        if time.monotonic() < self._not_before:
            return
        if self.is_running:
            if reason := self._ask_governor():
                self.stop()
                self._back_off()
                self._note(reason)
        elif not self._is_due():
            self._note(None)
        elif reason := BACKLOG if backlog else self._ask_governor():
            self._note(reason)
        else:
            self._note(None)
            process, self._due = self._child.start(), False
            log.info("Learning is due: started the trainer (process %d).", process)

    def stop(self) -> None:
        """A round that is cut short was never committed, and runs again in full."""
        self._child.stop()

    def _is_due(self) -> bool:
        store = self._station.store
        if (state := (store.labels.revision(), store.rounds.latest_id())) != self._considered:
            self._due, self._considered = learning_due(self._station), state
        return self._due

    def _ask_governor(self) -> str | None:
        self._not_before = time.monotonic() + SENSE_SECONDS
        return obstacle(self._station, self._sensors, running=self.is_running)

    def _note(self, reason: str | None) -> None:
        if reason == self._waits:
            return
        store = self._station.store
        with store.transaction():
            del store.facts[WAITS]
            if reason:
                store.facts[WAITS] = reason
        if reason and reason != BACKLOG:
            log.info("Learning waits. %s", reason)
        self._waits = reason

    def _back_off(self) -> None:
        self._considered, self._not_before = None, time.monotonic() + self._backoff
        self._backoff = min(2 * self._backoff, LONGEST_BACKOFF_SECONDS)

    def _ended(self, code: int) -> None:
        if code == 0:
            self.failure, self._backoff = None, FIRST_BACKOFF_SECONDS
            return
        how = (
            f"was killed ({signal.strsignal(-code)})" if code < 0 else f"failed (exit code {code})"
        )
        self.failure = f"The trainer {how}. Run `edge-agoe adapt` to see why."
        log.error("%s The next try is in %d s.", self.failure, self._backoff)
        self._back_off()
        with self._station.store.transaction():
            self._station.store.facts[TRAINER_FAILURE] = self.failure
