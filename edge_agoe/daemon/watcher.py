"""The watcher: one loop that ingests what arrives, and starts its children when they are due."""

import logging
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from edge_agoe.alerts.rules import raise_alerts
from edge_agoe.daemon import systemd
from edge_agoe.daemon.archive_scheduler import ArchiveScheduler
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.daemon.file_events import FileEvents
from edge_agoe.daemon.heap import LoaderThread
from edge_agoe.daemon.learning_scheduler import LearningScheduler, jobs_of
from edge_agoe.daemon.link_schedulers import AlertScheduler, DownloadScheduler, SyncScheduler
from edge_agoe.daemon.signals import Signals
from edge_agoe.errors import Refusal
from edge_agoe.governor.limits import Governor
from edge_agoe.ingest.inbox import Inbox
from edge_agoe.ingest.ingester import BATCH, Batch, Ingester
from edge_agoe.ingest.isolation import CrashLog
from edge_agoe.ingest.scene_matching import SceneMatcher
from edge_agoe.labelling.changes import apply_waiting
from edge_agoe.labelling.keywords import label_by_keywords
from edge_agoe.maintenance.evictor import Evictor
from edge_agoe.models.providers import share_arena
from edge_agoe.predict.detector import Backfill
from edge_agoe.predict.settle import Settler
from edge_agoe.predict.threads import one_blas_thread
from edge_agoe.progress import Progress
from edge_agoe.station.locks import sole_daemon, write_daemon_error
from edge_agoe.station.state import Station
from edge_agoe.station.storage import MIB, full_disk
from edge_agoe.store.database import DamagedDatabase
from edge_agoe.store.models import Models
from edge_agoe.survey.deployment_edits import deployment_to_watch

log = logging.getLogger(__name__)

# How often an idle daemon looks for labels and promotions. Files wake it sooner.
TICK_SECONDS = 0.5
RETRY_SECONDS = 10
NO_DETECTOR = "There is no detector. Add one with `edge-agoe init --detector default`."
HOW_TO_LABEL = (
    "No labels yet, so no species can be named. Teach the station with "
    "`edge-agoe label FILE --as SPECIES`, `edge-agoe label --from SHEET` or `edge-agoe label`."
)


def child(station: Station, *command: str) -> ChildProcess:
    """For a command that needs much memory or the network, which this process is spared."""
    whole = [sys.executable, "-m", "edge_agoe", *command, "--state", str(station.folder)]
    return ChildProcess(whole, station.settings)


def wait_for_room(state: Path) -> None:
    """On a full disk the database may not even open, and a daemon must outlast that."""
    if state.is_dir() and (message := full_disk(state, MIB)):
        log.error("%s Waiting for that.", message)
        while full_disk(state, MIB):
            time.sleep(RETRY_SECONDS)


def watch(
    station: Station,
    folders: Sequence[Path],
    *,
    once: bool,
    learn: bool,
    deployment: str | None = None,
) -> None:
    roots = list(dict.fromkeys(folder.resolve() for folder in folders))
    for root in (root for root in roots if not root.is_dir()):
        if once or root.exists():
            raise Refusal(f"{root} is not a folder. Give the folder that the camera writes to.")
        log.warning("%s is not there yet. It will be watched when it appears.", root)
    signals = Signals()
    signals.listen()
    with sole_daemon(station.folder):
        store = station.store
        store.require_whole()
        if is_new := not store.models.exist():
            log.info("Creating a station in %s.", station.folder)
        if is_new or station.has_new_choice() or (once and store.models.lacking.get()):
            _initialise(store.models, child(station, "init"), signals)
        if not signals.stop:
            name = None if deployment is None else deployment_to_watch(store, deployment, roots)
            daemon = Daemon(station, roots, signals, once=once, learn=learn, deployment=name)
            with closing(daemon):
                daemon.announce()
                (daemon.run_once if once else daemon.run)()
        systemd.notify("STOPPING=1")
    if once and signals.stop:
        raise Refusal("It was stopped before it had finished. Run it again to go on.")


def _initialise(models: Models, child: ChildProcess, signals: Signals) -> None:
    child.start()
    while child.collect() is None and not signals.stop:
        signals.wait(TICK_SECONDS / 5)
    child.stop()
    if not signals.stop and not models.exist():
        raise SystemExit(1)  # the child has said why


class Daemon:
    def __init__(
        self,
        station: Station,
        roots: Sequence[Path],
        signals: Signals,
        *,
        once: bool = False,
        learn: bool = True,
        deployment: str | None = None,
    ) -> None:
        self._station, self._roots, self._signals = station, roots, signals
        store, settings, state = station.store, station.settings, station.folder
        share_arena()
        one_blas_thread()
        self._loader_thread = LoaderThread()
        self._settler = Settler(station, self._loader_thread)
        self._loader = self._settler.loader
        self._announced = self._loader.current.model
        self._crash_log = CrashLog(state)
        self._ingester = Ingester(
            station,
            self._settler,
            on_keywords=partial(label_by_keywords, store),
            suspects=self._crash_log.suspects,
            deployment=deployment,
        )
        self._scenes = SceneMatcher(store)
        self._inbox = Inbox(roots, self._ingester.is_recorded)
        self._events = FileEvents(roots, signals.wake)
        governor = Governor(settings, state)
        jobs = jobs_of(station, partial(child, station), rest=not once, learn=learn)
        self._learning = LearningScheduler(store, governor, jobs)
        self._alerts = AlertScheduler(station, child(station, "alerts", "send"), retries=not once)
        downloads = DownloadScheduler(station, child(station, "init"), governor)
        syncs = SyncScheduler(station, child(station, "sync", "--background"))
        self._links = syncs, self._alerts, downloads
        backfill = Backfill(store, self._ingester.detectors)
        self._archive = ArchiveScheduler(self._settler, backfill, governor)
        self._evictor = Evictor(station, self._settler)
        self._progress = Progress("Classified")
        self._batch: Batch | None = None
        self._inference_lock = ExitStack()
        self._backlog_done = 0
        self._unread = 0  # files that left, or could not be read for now
        self._error = ""
        self._look_for_waiting, self._look_at_cards, self._settled = True, True, False

    def announce(self) -> None:
        classifier, store = self._loader.current.classifier, self._station.store
        store.models.provider.set(classifier.encoder.provider)
        self._announced = self._loader.current.model
        log.info("Model %s serves on %s.", self._announced.id, classifier.encoder.provider)
        if not store.detections.detector():
            log.info((store.models.lacking.get() or {}).get("detector", NO_DETECTOR))
        if not classifier.species:
            log.info(HOW_TO_LABEL)

    def run(self) -> None:
        self._station.store.files.watched.set(list(map(str, self._roots)))
        log.info("Watching %s.", ", ".join(map(str, self._roots)))
        systemd.notify("READY=1")
        signals, next_scan = self._signals, 0.0
        while not signals.stop:
            try:
                asked, signals.rescan = signals.rescan, False
                afresh = self._events.follow_mounts() or asked
                if afresh or time.monotonic() >= next_scan:
                    self._inbox.scan(afresh=afresh)
                    if afresh:
                        self._evictor.look_for_originals()
                    next_scan = time.monotonic() + self._station.settings.scan_seconds
                for path in self._events.drain():
                    self._inbox.notice(path)
                for each in self._links:
                    each.poll()
                if not self._step():
                    if self._inbox.is_empty():
                        self._report_error("")
                    self._wait()
            except DamagedDatabase:
                raise
            except (Refusal, OSError) as error:
                # The files that were being read are not recorded, so the next scan finds them.
                self._report_error(str(error))
                self._inference_lock.close()
                signals.sleep(RETRY_SECONDS)
                next_scan = 0.0
            systemd.notify("WATCHDOG=1")

    def run_once(self) -> None:
        """It returns only if all is done."""
        store = self._station.store
        self._inbox.scan()
        while not self._signals.stop:
            if not self._step():
                self._alerts.poll()
                is_settled = self._archive.reason_to_wait or not store.predictions.count_outdated()
                children = self._alerts.child.is_running or self._learning.is_running
                if self._inbox.is_empty() and is_settled and not children:
                    break
                self._wait()
        has_rest = store.predictions.count_outdated() or store.detections.count_unseen()
        obstacles = [
            self._unread and f"{self._unread} file(s) were not read. Put the card back.",
            *self._learning.obstacles,
            has_rest and (store.detections.failure.get() or self._archive.reason_to_wait),
        ]
        if any(obstacles) and not self._signals.stop:
            causes = " ".join(dict.fromkeys(str(each) for each in obstacles if each))
            raise Refusal(f"Not all is done. {causes} Then run this again.")

    def close(self) -> None:
        self._events.close()
        for each in self._links:
            each.child.stop()
        self._learning.stop()
        self._inference_lock.close()
        self._loader_thread.shutdown(wait=False)
        if self._batch:
            self._batch.cancel()
        if self._signals.stop:
            self._crash_log.note([])

    def _report_error(self, message: str) -> None:
        """Each error is logged and given to `status` once, however long it lasts."""
        if message != self._error:
            if message:
                log.error("%s Trying again every %d s.", message, RETRY_SECONDS)
            else:
                log.info("The daemon works again.")
            write_daemon_error(self._station.folder, message)
        self._error = message

    def _wait(self) -> None:
        due = TICK_SECONDS if self._makes_room() else self._inbox.seconds_until_due()
        self._signals.wait(min(TICK_SECONDS, due))

    def _makes_room(self) -> bool:
        """Over the budget, new images wait until the second look lets others be evicted."""
        return self._evictor.awaits_second_look and self._learning.is_running

    def _step(self) -> bool:
        """Do the most urgent piece of work, and say whether there was any. New images go first."""
        if message := full_disk(self._station.folder):
            if self._evictor.evict(grown=True, disk_is_full=True):
                return True
            raise Refusal(message)
        ingested = self._ingest()
        if not ingested and self._look_for_waiting and not self._makes_room():
            if count := apply_waiting(self._station.store):
                log.info("Applied %d labels that were waiting for their images.", count)
            self._look_for_waiting = False
        raise_alerts(self._station, self._settler.settle)
        self._learning.poll(backlog=ingested and not self._evictor.awaits_second_look)
        busy = self._evictor.evict(grown=ingested or self._settled) or ingested
        busy = busy or self._compare_scenes() or self._evictor.restore_copies()
        self._loader.refresh()
        self._settled = not busy and self._archive.step()
        if self._loader.current.model != self._announced:
            self.announce()
        return busy or self._settled

    def _compare_scenes(self) -> bool:
        """A card is judged once all its files are in."""
        if self._look_at_cards and self._inbox.is_empty():
            self._look_at_cards = self._scenes.compare_next()
            return self._look_at_cards
        return False

    def _ingest(self) -> bool:
        sources = self._inbox.take(0 if self._makes_room() else BATCH)
        self._crash_log.note([*(self._batch.sources if self._batch else ()), *sources])
        last, self._batch = self._batch, self._ingester.begin(sources) if sources else None
        if last:
            self._finish(last)
        elif sources:
            self._inference_lock.close()  # an error may have left it held
            self._inference_lock.enter_context(self._station.files.inference_lock())
            if not self._backlog_done:
                self._progress = Progress("Classified")
        else:
            self._inference_lock.close()
            if self._backlog_done and not len(self._inbox):
                log.info("Ingested %d files.", self._backlog_done)
                self._backlog_done = 0
        return bool(last or sources)

    def _finish(self, batch: Batch) -> None:
        patience = self._station.settings.patience_seconds
        unfinished = self._ingester.finish(batch, patience)
        for source in unfinished:
            self._inbox.put_back(source, patience)
        self._unread += sum(
            not self._ingester.is_recorded(each)
            and (each not in unfinished or not each.path.exists())
            for each in batch.sources
        )
        self._report_error("")
        self._look_for_waiting = self._look_at_cards = True
        self._backlog_done += len(batch.sources) - len(unfinished)
        waiting = len(self._inbox) + (len(self._batch.sources) if self._batch else 0)
        self._progress.update(self._backlog_done, self._backlog_done + waiting)
