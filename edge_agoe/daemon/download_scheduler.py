"""When the daemon tries again for the models that `init` could not fetch."""

import time

from edge_agoe.backoff import Backoff
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.governor.limits import Governor
from edge_agoe.store.models import Models

FIRST_BACKOFF_SECONDS = 60
LONGEST_BACKOFF_SECONDS = 6 * 3600


class DownloadScheduler:
    """Converting a model is heavy work, so it asks the governor."""

    def __init__(self, models: Models, governor: Governor, init: ChildProcess) -> None:
        self._models, self._governor, self.child = models, governor, init
        self._backoff, self._not_before = (
            Backoff(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS),
            0.0,
        )

    def poll(self) -> None:
        self.child.collect()
        if self.child.is_running or time.monotonic() < self._not_before:
            return
        if self._models.lacking.get():
            self._not_before = time.monotonic() + self._backoff.next()
            if not self._governor.reason_to_wait():
                self.child.start()
