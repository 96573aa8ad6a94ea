"""When the daemon sends alerts. A child process does it, so that no link can hold up an image."""

import time

from edge_agoe.backoff import Backoff
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.store.alerts import Alerts

FIRST_BACKOFF_SECONDS = 2
LONGEST_BACKOFF_SECONDS = 600


class AlertScheduler:
    """After a failure it waits longer and longer, until there is a new alert."""

    def __init__(self, alerts: Alerts, child: ChildProcess) -> None:
        self._alerts, self.child = alerts, child
        self._tried, self._not_before = 0, 0.0
        self._backoff = Backoff(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)

    def poll(self, *, retry: bool = True) -> None:
        if (code := self.child.collect()) is not None:
            self._not_before = time.monotonic() + self._backoff.next()
            if code == 0:
                self._backoff.reset()
        if self.child.is_running or not (newest := self._alerts.newest_waiting()):
            return
        if newest > self._tried or (retry and time.monotonic() >= self._not_before):
            self._tried = newest
            self.child.start()
