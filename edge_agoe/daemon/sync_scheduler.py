"""When the daemon syncs. A child process does it, so that no link can hold up an image."""

import math
import random
import time
from pathlib import Path

from edge_agoe.backoff import Backoff
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.daemon.learning_scheduler import FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS
from edge_agoe.station.link import is_linked
from edge_agoe.store import Store

# Labels come in runs, and each head that is sent costs a slow link twenty seconds.
QUIET_SECONDS = 30


class SyncScheduler:
    """It syncs at the start, for a new model, once labels have paused, and at each `interval`."""

    def __init__(self, store: Store, state: Path, interval: float, child: ChildProcess) -> None:
        self._store, self._state, self._interval, self._child = store, state, interval, child
        self._seen = self._model_and_head()
        self._routine_at, self._change_at, self._not_before = 0.0, math.inf, 0.0
        first, longest = FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS
        self._backoff = Backoff(min(first, interval), max(longest, interval))

    def poll(self) -> None:
        now = time.monotonic()
        if (code := self._child.collect()) is not None:
            self._ended(code, now)
        if self._child.is_running or not is_linked(self._state):
            return
        if (current := self._model_and_head()) != self._seen:
            self._change_at = now + (QUIET_SECONDS if current[0] == self._seen[0] else 0)
            self._seen = current
        if now >= max(self._not_before, min(self._routine_at, self._change_at)):
            self._child.start()
            self._change_at = math.inf

    def stop(self) -> None:
        """A transfer that is cut short goes on from there the next time."""
        self._child.stop()

    def _model_and_head(self) -> tuple[str, int]:
        return self._store.models.serving().id, self._store.heads.version()

    def _ended(self, code: int, now: float) -> None:
        # The spread keeps a fleet from coming back all at once after an outage.
        spread = random.uniform(0.75, 1)
        if code == 0:
            self._routine_at = now + spread * self._interval
            self._backoff.reset()
        else:
            self._routine_at = self._not_before = now + spread * self._backoff.next()
