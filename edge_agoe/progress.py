"""Progress lines for long jobs, fit for a terminal and for a journal."""

import logging
import time

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 2.0


class Progress:
    """Silent for a job that is over within the first interval, or in its first step."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._last, self._has_spoken = time.monotonic(), False

    def update(self, done: int, total: int) -> None:
        is_due = time.monotonic() - self._last >= INTERVAL_SECONDS
        if is_due and (done < total or self._has_spoken):
            log.info("%s %d of %d images.", self._verb, done, total)
            self._last, self._has_spoken = time.monotonic(), True
