"""When the daemon runs a new detector over the archive. It waits for the governor."""

import logging
import time

from edge_agoe.daemon.learning_scheduler import SENSE_SECONDS
from edge_agoe.governor.limits import Governor
from edge_agoe.serving.detector import Backfill

log = logging.getLogger(__name__)

# After a stop, so that a device near a limit has time to cool or charge.
PAUSE_SECONDS = 30


class BackfillScheduler:
    def __init__(self, backfill: Backfill, governor: Governor) -> None:
        self._backfill, self._governor = backfill, governor
        self._reason: str | None = None
        self._sense_at, self._running = 0.0, False

    def step(self) -> bool:
        """Do a short piece of the work, and say whether there was any that it could do."""
        if not self._backfill.is_due():
            self._running = False
            return False
        if time.monotonic() >= self._sense_at:
            reason = self._governor.reason_to_wait(running=self._running)
            if reason and reason != self._reason:
                log.info("Earlier images wait for their boxes. %s", reason)
            self._reason, self._running = reason, not reason
            self._sense_at = time.monotonic() + (PAUSE_SECONDS if reason else SENSE_SECONDS)
        return not self._reason and self._backfill.step() > 0
