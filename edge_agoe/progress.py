"""Progress lines for long jobs, fit for a terminal and for a journal."""

import logging
import time

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 2.0


class Progress:
    """Silent for a job that is over within the first interval."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._last = time.monotonic()

    def update(self, done: int, total: int) -> None:
        if time.monotonic() - self._last >= INTERVAL_SECONDS:
            log.info("%s %d of %d images.", self._verb, done, total)
            self._last = time.monotonic()
