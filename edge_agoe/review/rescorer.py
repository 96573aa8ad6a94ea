"""The thread that lets each answer reach the predictions, so that no request runs a model."""

import logging
import threading
import time
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.labelling.queue import SHORTLIST
from edge_agoe.predict.settle import Settler
from edge_agoe.station.locks import daemon_pid
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station
from edge_agoe.store import Store

log = logging.getLogger(__name__)

# How often it looks for labels that were given elsewhere.
LOOK_SECONDS = 5


class Rescorer:
    """The events that may be asked about next go first. The rest are the daemon's, if one runs."""

    def __init__(self, state: Path, settings: Settings) -> None:
        self._state, self._settings = state, settings
        self._woken = threading.Event()
        self._progress = threading.Condition()
        self._version = -1  # of the head that the shortlist has been scored with
        self._took = 0.0
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="rescorer")
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def wait_for(self, version: int, seconds: float) -> None:
        """Wait for the shortlist to be scored by that head, unless it would surely take longer."""
        with self._progress:
            if self._took < 10 * seconds:
                self._progress.wait_for(lambda: self._version >= version, seconds)

    def close(self) -> None:
        self._stopping = True
        self._woken.set()
        self._thread.join()

    def _run(self) -> None:
        with open_station(self._state, self._settings) as station:
            settler = Settler.of(station)
            while not self._stopping:
                self._woken.clear()
                try:
                    self._catch_up(station.store, settler)
                except (Refusal, OSError) as error:  # labels are still taken meanwhile
                    log.error("Predictions are not being updated. %s", error)
                self._woken.wait(LOOK_SECONDS)

    def _catch_up(self, store: Store, settler: Settler) -> None:
        version = store.heads.version()
        if version != self._version:
            start = time.monotonic()
            events = store.queue.least_certain((), SHORTLIST)
            settler.update([image for each in events for image in store.queue.unlabelled(each)])
            with self._progress:
                self._version, self._took = version, time.monotonic() - start
                self._progress.notify_all()
        while not (self._woken.is_set() or daemon_pid(self._state)) and settler.rescore():
            pass
