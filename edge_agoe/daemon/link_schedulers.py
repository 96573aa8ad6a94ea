"""When the daemon uses the network. A child process does it, so no link can hold up an image."""

import math
import random
import time
from abc import ABC, abstractmethod

from edge_agoe.backoff import Backoff
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.governor.limits import Governor
from edge_agoe.station.link import is_linked
from edge_agoe.station.state import Station

# Labels come in runs, and each head that is sent costs a slow link twenty seconds.
QUIET_SECONDS = 30


class LinkScheduler(ABC):
    """After each failure in a row, it waits longer."""

    def __init__(self, station: Station, child: ChildProcess, first: float, longest: float) -> None:
        self._station, self._store, self.child = station, station.store, child
        self._backoff, self._not_before = Backoff(first, longest), 0.0

    def poll(self) -> None:
        now = time.monotonic()
        if (code := self.child.collect()) is not None:
            self._ended(code, now)
        if not self.child.is_running and self._is_due(now):
            self.child.start()

    def _ended(self, code: int, now: float) -> None:
        if code == 0:
            self._backoff.reset()
        else:  # the spread keeps a fleet from coming back all at once after an outage
            self._not_before = now + random.uniform(0.75, 1) * self._backoff.next()

    @abstractmethod
    def _is_due(self, now: float) -> bool: ...


class AlertScheduler(LinkScheduler):
    """A new alert goes at once, whatever has failed before."""

    def __init__(self, station: Station, child: ChildProcess, *, retries: bool = True) -> None:
        super().__init__(station, child, 2 if retries else math.inf, 600 if retries else math.inf)
        self._tried = set[int]()

    def _ended(self, code: int, now: float) -> None:
        super()._ended(code, now)
        self._not_before = max(self._not_before, now + self._backoff.first)

    def _is_due(self, now: float) -> bool:
        waiting = self._store.alerts.waiting_images().items()
        ready = {id_ for id_, image in waiting if not self._station.people.is_undecided(image)}
        if is_due := bool(ready - self._tried or (ready and now >= self._not_before)):
            self._tried = ready
        return is_due


class DownloadScheduler(LinkScheduler):
    """For the models that `init` could not fetch. Converting one is work for the governor."""

    def __init__(self, station: Station, child: ChildProcess, governor: Governor) -> None:
        super().__init__(station, child, 60, 6 * 3600)
        self._governor = governor

    def _ended(self, code: int, now: float) -> None:
        """`init` ends well even if a model still lacks, so each start backs off."""

    def _is_due(self, now: float) -> bool:
        if now < self._not_before or not self._store.models.lacking.get():
            return False
        self._not_before = now + self._backoff.next()
        return not self._governor.reason_to_wait()


class SyncScheduler(LinkScheduler):
    """It syncs at the start, for a new model, once labels have paused, and at each interval."""

    def __init__(self, station: Station, child: ChildProcess) -> None:
        self._interval = station.settings.sync_seconds
        super().__init__(station, child, min(30, self._interval), max(3600, self._interval))
        self._seen, self._routine_at, self._change_at = self._model_and_head(), 0.0, math.inf

    def _ended(self, code: int, now: float) -> None:
        super()._ended(code, now)
        self._routine_at = now + (code == 0) * random.uniform(0.75, 1) * self._interval

    def _is_due(self, now: float) -> bool:
        if not is_linked(self._station.folder):
            return False
        if (current := self._model_and_head()) != self._seen:
            self._change_at = now + (QUIET_SECONDS if current[0] == self._seen[0] else 0)
            self._seen = current
        if is_due := now >= max(self._not_before, min(self._routine_at, self._change_at)):
            self._change_at = math.inf
        return is_due

    def _model_and_head(self) -> tuple[str, int]:
        return self._store.models.serving().id, self._store.heads.version()
