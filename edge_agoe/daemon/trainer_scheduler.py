"""When the daemon trains. A child process does it, whose memory goes back when it exits."""

import logging
import signal
import time

from edge_agoe.backoff import Backoff
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.governor.limits import Governor
from edge_agoe.store import Store
from edge_agoe.training.schedule import learning_due

log = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 30
LONGEST_BACKOFF_SECONDS = 3600
SENSE_SECONDS = 2.0
BACKLOG = "Images are waiting to be classified."


class TrainerScheduler:
    def __init__(self, store: Store, governor: Governor, child: ChildProcess) -> None:
        self._store, self._governor, self._child = store, governor, child
        self._considered: tuple[int, int] | None = None  # the head's version and the latest round
        self._due = False
        self._not_before = 0.0
        self._backoff = Backoff(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
        self._waits = store.rounds.reason_to_wait.get()
        self.failure: str | None = None

    @property
    def is_running(self) -> bool:
        return self._child.is_running

    def poll(self, *, backlog: bool = False) -> None:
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
        store = self._store
        if (state := (store.heads.version(), store.rounds.latest_id())) != self._considered:
            self._due, self._considered = learning_due(store, self._governor.settings), state
        return self._due

    def _ask_governor(self) -> str | None:
        self._not_before = time.monotonic() + SENSE_SECONDS
        return self._governor.reason_to_wait(running=self.is_running)

    def _note(self, reason: str | None) -> None:
        if reason == self._waits:
            return
        with self._store.transaction():
            self._store.rounds.reason_to_wait.set(reason)
        if reason and reason != BACKLOG:
            log.info("Learning waits. %s", reason)
        self._waits = reason

    def _back_off(self) -> float:
        seconds = self._backoff.next()
        self._considered, self._not_before = None, time.monotonic() + seconds
        return seconds

    def _ended(self, code: int) -> None:
        if code == 0:
            self.failure = None
            self._backoff.reset()
            return
        how = (
            f"was killed ({signal.strsignal(-code)})" if code < 0 else f"failed (exit code {code})"
        )
        self.failure = f"The trainer {how}. Run `edge-agoe adapt` to see why."
        log.error("%s The next try is in %d s.", self.failure, self._back_off())
        with self._store.transaction():
            self._store.rounds.trainer_failure.set(self.failure)
