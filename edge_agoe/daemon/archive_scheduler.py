"""When the daemon settles the archive. Whatever runs a network waits for the governor."""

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
        self.reason_to_wait: str | None = None
        self._sense_at, self._running = 0.0, False

    def step(self) -> bool:
        """Do a short piece of the work, and say whether there was any that it could do."""
        if self._backfill.count_due() and self._is_allowed():
            self._backfill.step()
            self._running = True
        else:
            self._running = self._settler.step(self._is_allowed)
        return self._running

    def _is_allowed(self) -> bool:
        if time.monotonic() >= self._sense_at:
            last, ask = self.reason_to_wait, self._governor.reason_to_wait
            self.reason_to_wait = reason = ask(running=self._running and not last)
            if reason and reason != last:
                log.info("Earlier images wait for the new model. %s", reason)
            self._sense_at = time.monotonic() + (PAUSE_SECONDS if reason else SENSE_SECONDS)
        return not self.reason_to_wait
