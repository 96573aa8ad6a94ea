"""The watcher: one loop that takes in what arrives, and starts the trainer when it is due."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.station.ingest.inbox import Inbox
from edge_agoe.station.ingest.intake import BATCH, Batch, Intake
from edge_agoe.station.ingest.suspects import InHand
from edge_agoe.station.locks import note_trouble, sole_daemon
from edge_agoe.station.model.classifier import Classifier
from edge_agoe.station.progress import Progress
from edge_agoe.station.sensors import Sensors
from edge_agoe.station.state import Station
from edge_agoe.station.store.database import DamagedDatabase
from edge_agoe.station.teaching.labelling import deliver_waiting
from edge_agoe.station.upkeep.keeper import Keeper
from edge_agoe.station.upkeep.storage import MIB, full_disk
from edge_agoe.station.watcher import systemd
from edge_agoe.station.watcher.child import Child
from edge_agoe.station.watcher.courier import Courier
from edge_agoe.station.watcher.crier import Crier
from edge_agoe.station.watcher.file_events import FileEvents
from edge_agoe.station.watcher.heap import Preparer
from edge_agoe.station.watcher.signals import Signals
from edge_agoe.station.watcher.supervisor import Supervisor

log = logging.getLogger(__name__)

# How often an idle daemon looks for labels and promotions. Files wake it sooner.
TICK_SECONDS = 0.5
RETRY_SECONDS = 10
HOW_TO_LABEL = (
    "No labels yet, so images are recorded as unknown. Teach the station with "
    "`edge-agoe label FILE --as SPECIES`, `edge-agoe label --from SHEET` or `edge-agoe label`."
)


@dataclass(frozen=True)
class Children:
    """The commands that need torch or the network, which this process never touches."""

    init: Sequence[str]
    trainer: Sequence[str] | None  # None: never learn
    sync: Sequence[str]
    alerts: Sequence[str]


def wait_for_room(state: Path) -> None:
    """On a full disk the database may not even open, and a daemon must outlast that."""
    if state.is_dir() and (trouble := full_disk(state, MIB)):
        log.error("%s Waiting for that.", trouble)
        while full_disk(state, MIB):
            time.sleep(RETRY_SECONDS)


def watch(station: Station, folders: Sequence[Path], children: Children, *, once: bool) -> None:
    roots = list(dict.fromkeys(folder.resolve() for folder in folders))
    for root in (root for root in roots if not root.is_dir()):
        if once or root.exists():
            raise Refusal(f"{root} is not a folder. Give the folder that the camera writes to.")
        log.warning("%s is not there yet. It will be watched when it appears.", root)
    signals = Signals()
    signals.listen()
    with sole_daemon(station.folder):
        station.store.require_whole()
        if not station.has_model:
            _initialise(station, children.init, signals)
        if not signals.stop:
            with closing(Daemon(station, roots, children, signals)) as daemon:
                daemon.announce()
                if once:
                    daemon.run_once()
                else:
                    daemon.run()
        systemd.notify("STOPPING=1")


def _initialise(station: Station, command: Sequence[str], signals: Signals) -> None:
    log.info("Creating a station in %s.", station.folder)
    child = Child(station, command)
    child.start()
    while child.collect() is None and not signals.stop:
        signals.wait(TICK_SECONDS / 5)
    child.stop()
    if not signals.stop and not station.has_model:
        raise SystemExit(1)  # the child has said why


class Daemon:
    def __init__(
        self, station: Station, roots: Sequence[Path], children: Children, signals: Signals
    ) -> None:
        self._station, self._roots, self._signals = station, roots, signals
        self._preparer = Preparer()
        self._classifier = Classifier(station, self._preparer)
        self._in_hand = InHand(station.folder)
        suspects = self._in_hand.suspects
        self._intake = Intake(station, self._classifier, alerting=True, suspects=suspects)
        self._inbox = Inbox(roots, self._intake.is_recorded)
        self._events = FileEvents(roots, signals.wake)
        trainer = children.trainer
        self._supervisor = Supervisor(station, trainer, Sensors()) if trainer else None
        self._courier = Courier(station, children.sync)
        self._crier = Crier(station, children.alerts)
        self._keeper = Keeper(station)
        self._announced = self._classifier.embedder.model
        self._progress = Progress("Classified")
        self._batch: Batch | None = None
        self._right_of_way = ExitStack()
        self._backlog_done = 0
        self._trouble = ""
        self._look_for_waiting, self._rescored = True, False

    def announce(self) -> None:
        classifier, store = self._classifier, self._station.store
        with store.transaction():
            store.facts["provider"] = classifier.provider
        self._announced = classifier.embedder.model
        log.info("Model %s serves on %s.", self._announced.id, classifier.provider)
        if not classifier.species:
            log.info(HOW_TO_LABEL)

    def run(self) -> None:
        log.info("Watching %s.", ", ".join(map(str, self._roots)))
        systemd.notify("READY=1")
        signals, next_scan = self._signals, 0.0
        while not signals.stop:
            try:
                asked, signals.rescan = signals.rescan, False
                afresh = self._events.follow_mounts() or asked
                if afresh or time.monotonic() >= next_scan:
                    self._inbox.scan(afresh=afresh)
                    next_scan = time.monotonic() + self._station.settings.scan_seconds
                for path in self._events.drain():
                    self._inbox.notice(path)
                self._courier.tend()
                self._crier.tend()
                if not self._turn():
                    if self._inbox.is_empty():
                        self._note("")
                    self._rest()
            except DamagedDatabase:
                raise
            except (Refusal, OSError) as error:
                # What was in hand is not recorded, so the next scan brings it back.
                self._note(str(error))
                self._right_of_way.close()
                signals.sleep(RETRY_SECONDS)
                next_scan = 0.0
            systemd.notify("WATCHDOG=1")

    def run_once(self) -> None:
        self._inbox.scan()
        supervisor = self._supervisor
        while not self._signals.stop:
            if not self._turn():
                self._crier.tend(retry=False)
                children = self._crier.child.is_running or (supervisor and supervisor.is_running)
                if self._inbox.is_empty() and not (children or self._classifier.is_preparing):
                    break
                self._rest()
        if supervisor and supervisor.failure and not self._signals.stop:
            raise Refusal(supervisor.failure)

    def close(self) -> None:
        self._events.close()
        self._courier.stop()
        self._crier.child.stop()
        if self._supervisor:
            self._supervisor.stop()
        self._right_of_way.close()
        self._preparer.shutdown(wait=False)
        if self._batch:
            self._batch.abandon()
        if self._signals.stop:
            self._in_hand.note([])

    def _note(self, trouble: str) -> None:
        """The log and `status` hear of each trouble once, however long it lasts."""
        if trouble != self._trouble:
            if trouble:
                log.error("%s Trying again every %d s.", trouble, RETRY_SECONDS)
            else:
                log.info("The daemon works again.")
            note_trouble(self._station.folder, trouble)
        self._trouble = trouble

    def _rest(self) -> None:
        self._signals.wait(min(TICK_SECONDS, self._inbox.seconds_until_due()))

    def _turn(self) -> bool:
        """Do the most urgent piece of work, and say whether there was any. New images go first."""
        if trouble := full_disk(self._station.folder):
            if self._keeper.evict(grown=True):  # the budget may have been lowered to make room
                return True
            raise Refusal(trouble)
        took_in = self._take_in()
        if not took_in and self._look_for_waiting:
            if count := deliver_waiting(self._station.store):
                log.info("Applied %d labels that were waiting for their images.", count)
            self._look_for_waiting = False
        if self._supervisor:
            self._supervisor.tend(backlog=took_in)
        busy = self._keeper.evict(grown=took_in or self._rescored) or took_in
        busy = busy or self._keeper.bring_back()
        self._rescored = not busy and self._classifier.rescore() > 0
        if self._classifier.embedder.model != self._announced:
            self.announce()
        return busy or self._rescored

    def _take_in(self) -> bool:
        arrivals = self._inbox.take(BATCH)
        self._in_hand.note([*(self._batch.arrivals if self._batch else ()), *arrivals])
        last, self._batch = self._batch, self._intake.begin(arrivals) if arrivals else None
        if last:
            self._finish(last)
        elif arrivals:
            self._right_of_way.close()  # an error may have left it held
            self._right_of_way.enter_context(self._station.right_of_way())
            if not self._backlog_done:
                self._progress = Progress("Classified")
        else:
            self._right_of_way.close()
            if self._backlog_done and not len(self._inbox):
                log.info("Took in %d files.", self._backlog_done)
                self._backlog_done = 0
        return bool(last or arrivals)

    def _finish(self, batch: Batch) -> None:
        patience = self._station.settings.patience_seconds
        unfinished = self._intake.finish(batch, patience)
        for arrival in unfinished:
            self._inbox.put_back(arrival, patience)
        self._note("")
        self._look_for_waiting = True
        self._backlog_done += len(batch.arrivals) - len(unfinished)
        waiting = len(self._inbox) + (len(self._batch.arrivals) if self._batch else 0)
        self._progress.update(self._backlog_done, self._backlog_done + waiting)
