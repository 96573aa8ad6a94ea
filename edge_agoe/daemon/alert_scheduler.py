"""When the daemon sends alerts. A child process does it, so that no link can hold up an image."""

import time

from edge_agoe.backoff import Backoff
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.station.people import PeopleFilter
from edge_agoe.store.alerts import Alerts

FIRST_BACKOFF_SECONDS = 2
LONGEST_BACKOFF_SECONDS = 600


class AlertScheduler:
    """After a failure it waits longer and longer, until there is a new alert."""

    def __init__(self, alerts: Alerts, people: PeopleFilter, child: ChildProcess) -> None:
        self._alerts, self._people, self.child = alerts, people, child
        self._tried, self._not_before = set[int](), 0.0
        self._backoff = Backoff(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)

    def poll(self, *, retry: bool = True) -> None:
        if (code := self.child.collect()) is not None:
            self._not_before = time.monotonic() + self._backoff.next()
            if code == 0:
                self._backoff.reset()
        if self.child.is_running:
            return
        waiting = self._alerts.waiting_images().items()
        ready = {id_ for id_, image in waiting if not self._people.is_undecided(image)}
        if ready - self._tried or (ready and retry and time.monotonic() >= self._not_before):
            self._tried = ready
            self.child.start()
