"""When the daemon takes a second look, and when it trains.

Each is a child process, whose memory goes back when it exits, and only one runs at a time.
"""

import logging
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from signal import strsignal

from edge_agoe.backoff import Backoff
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.governor.limits import Governor
from edge_agoe.learn.schedule import learning_due
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.facts import Fact

log = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 30
LONGEST_BACKOFF_SECONDS = 3600
SENSE_SECONDS = 2.0
BACKLOG = "Images are waiting to be classified."


@dataclass
class Job:
    name: str
    command: str  # that a person can run to see why it fails
    failure: Fact[str]  # for `status`
    child: ChildProcess
    is_due: Callable[[], object]
    rest_seconds: float = 0  # after a run, so that a trickle of images does not start one each
    urgent: bool = False  # it stops any other job, and neither the governor nor a backlog holds it
    backoff: Backoff = field(
        default_factory=lambda: Backoff(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
    )
    not_before: float = 0.0
    # If finding out is costly, a job that was not due, or has run, waits for this to change.
    state: Callable[[], Hashable] = object
    checked_at: Hashable = None
    _due_at: Hashable = None

    def is_ready(self) -> bool:
        if time.monotonic() < self.not_before or (state := self.state()) == self.checked_at:
            return False
        if state != self._due_at and not self.is_due():
            self.checked_at = state
            return False
        self._due_at = state
        return True


def jobs_of(
    station: Station, child: Callable[..., ChildProcess], *, rest: bool, learn: bool
) -> list[Job]:
    """First the second look at the few frames that an alert waits for, and then at the others."""
    store, settings, table = station.store, station.settings, station.store.second_look

    def state() -> Hashable:
        return store.heads.version(), table.frames_since_round.get(), store.rounds.latest_id()

    second_look = partial(Job, "second look", "second-look", table.failure)
    urgent = child("second-look", "--for-alerts"), partial(table.due_for_alerts, 1)
    others = child("second-look"), partial(table.is_due, check_all=station.people.hide)
    rounds = child("adapt", "--back-off"), partial(learning_due, store, settings)
    return [
        second_look(*urgent, urgent=True),
        second_look(*others, rest * settings.scan_seconds),
        *[Job("trainer", "adapt", store.rounds.trainer_failure, *rounds, state=state)] * learn,
    ]


class LearningScheduler:
    """Of the jobs that are due, the first goes first."""

    def __init__(self, store: Store, governor: Governor, jobs: Sequence[Job]) -> None:
        self._store, self._governor, self._jobs = store, governor, jobs
        self._running: Job | None = None
        self._sense_at = 0.0
        self._waits = store.rounds.reason_to_wait.get()
        self._failures: dict[str, str] = {}  # of the jobs whose last run failed

    @property
    def obstacles(self) -> list[str]:
        """What keeps it from the jobs that are due."""
        return [*self._failures.values(), *filter(None, [self._waits])]

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def poll(self, *, backlog: bool = False) -> None:
        """Collect a child that has ended, and start or stop one as the governor says."""
        if (job := self._running) and (code := job.child.collect()) is not None:
            self._running, self._sense_at = None, 0
            self._ended(job, code)
        if self._running and self._running.urgent:
            return
        if job := next((job for job in self._jobs if job.urgent and job.is_ready()), None):
            self.stop()
            self._start(job)
        elif (now := time.monotonic()) < self._sense_at:
            return
        elif job := self._running:
            if reason := self._ask_governor():
                self.stop()
                self._sense_at = now + self._back_off(job)
                self._note(reason)
        elif not (job := next((job for job in self._jobs if job.is_ready()), None)):
            self._note(None)
        elif reason := BACKLOG if backlog else self._ask_governor():
            self._note(reason)
        else:
            self._note(None)
            self._start(job)

    def stop(self) -> None:
        """A round or a batch that is cut short was never committed, and runs again in full."""
        if self._running:
            self._running.child.stop()
            self._running.checked_at, self._running = None, None

    def _start(self, job: Job) -> None:
        job.checked_at = job.state()
        process, self._running = job.child.start(), job
        log.info("Learning is due: started the %s (process %d).", job.name, process)

    def _ask_governor(self) -> str | None:
        self._sense_at = time.monotonic() + SENSE_SECONDS
        return self._governor.reason_to_wait(running=self.is_running)

    def _note(self, reason: str | None) -> None:
        if reason == self._waits:
            return
        self._store.rounds.reason_to_wait.set(reason)
        if reason and reason != BACKLOG:
            log.info("Learning waits. %s", reason)
        self._waits = reason

    def _back_off(self, job: Job) -> float:
        seconds = job.backoff.next()
        job.not_before, job.checked_at = time.monotonic() + seconds, None
        return seconds

    def _ended(self, job: Job, code: int) -> None:
        if code == 0:
            self._failures.pop(job.name, None)
            job.backoff.reset()
            job.not_before = time.monotonic() + job.rest_seconds
            return
        how = f"was killed ({strsignal(-code)})" if code < 0 else f"failed (exit code {code})"
        failure = f"The {job.name} {how}. Run `edge-agoe {job.command}` to see why."
        self._failures[job.name] = failure
        log.error("%s The next try is in %d s.", failure, self._back_off(job))
        job.failure.set(failure)
