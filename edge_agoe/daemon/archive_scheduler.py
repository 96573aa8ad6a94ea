"""When the daemon goes back over the archive. Whatever runs a network waits for the governor."""

import logging
import time

from edge_agoe.daemon.learning_scheduler import SENSE_SECONDS
from edge_agoe.governor.limits import Governor
from edge_agoe.predict.detector import Backfill
from edge_agoe.predict.settle import Settler

log = logging.getLogger(__name__)

# After a stop, so that a device near a limit has time to cool or charge.
PAUSE_SECONDS = 30


class ArchiveScheduler:
    def __init__(self, settler: Settler, backfill: Backfill, governor: Governor) -> None:
        self._settler, self._backfill, self._governor = settler, backfill, governor
        self._reason: str | None = None
        self._sense_at, self._running = 0.0, False

    def step(self) -> bool:
        """Do a short piece of the work, and say whether there was any that it could do."""
        self._running = bool(
            self._settler.rescore(self._is_allowed)
            or (self._backfill.is_due() and self._is_allowed() and self._backfill.step())
        )
        return self._running

    def _is_allowed(self) -> bool:
        if time.monotonic() >= self._sense_at:
            reason = self._governor.reason_to_wait(running=self._running and not self._reason)
            if reason and reason != self._reason:
                log.info("Earlier images wait for the new model. %s", reason)
            self._reason = reason
            self._sense_at = time.monotonic() + (PAUSE_SECONDS if reason else SENSE_SECONDS)
        return not self._reason
