import sys

import pytest

from edge_agoe.daemon import learning_scheduler
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.daemon.learning_scheduler import (
    BACKLOG,
    LearningScheduler,
    jobs_of,
)
from edge_agoe.governor.limits import Governor
from edge_agoe.status import read_status
from tests.board import Board
from tests.site import wait_until
from tests.teachers import teacher_file


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


def schedule(site, board, program):
    child = ChildProcess([sys.executable, "-c", program], site.settings)
    jobs = jobs_of(site.station, lambda *_: child, rest=True, learn=True)
    return LearningScheduler(site.store, Governor(site.settings, site.state, board.sensors), jobs)


def finish(scheduler):
    wait_until(lambda: scheduler.poll() or not scheduler.is_running, "the trainer's end")


def test_no_trainer_starts_until_a_round_is_due_and_the_backlog_is_done(site, board):
    scheduler = schedule(site, board, "")
    site.teach(1, 3)
    scheduler.poll(backlog=True)
    assert (scheduler.is_running, site.store.rounds.reason_to_wait.get()) == (False, None)
    site.teach(4, 4)
    scheduler.poll(backlog=True)
    assert (scheduler.is_running, site.store.rounds.reason_to_wait.get()) == (False, BACKLOG)
    scheduler.poll()
    assert (scheduler.is_running, site.store.rounds.reason_to_wait.get()) == (True, None)
    finish(scheduler)


def test_a_killed_trainer_shows_in_status_and_is_not_restarted_at_once(site, board):
    scheduler = schedule(site, board, "import os; os.kill(os.getpid(), 9)")
    site.teach(1, 4)
    finish(scheduler)
    site.teach(5, 5)
    scheduler.poll()
    assert not scheduler.is_running
    assert "was killed" in read_status(site.station).warnings[0]


def test_learning_waits_for_a_cool_device_and_stops_on_a_very_hot_one(
    make_site, board, monkeypatch
):
    monkeypatch.setattr(learning_scheduler, "SENSE_SECONDS", 0)
    monkeypatch.setattr(learning_scheduler, "FIRST_BACKOFF_SECONDS", 0)
    site = make_site(max_celsius=75)
    scheduler = schedule(site, board, "import time; time.sleep(600)")
    site.teach(1, 4)
    states = []
    for celsius in (80, 70, 80, 90, 80, 70):
        board.heat(celsius)
        scheduler.poll()
        states.append(scheduler.is_running)
        assert ("too hot" in (site.store.rounds.reason_to_wait.get() or "")) != scheduler.is_running
    scheduler.stop()
    assert states == [False, True, True, False, False, True]
    assert scheduler.obstacles == []


def test_the_second_look_goes_first_and_the_trainer_only_after_it(site, board, caplog):
    caplog.set_level("INFO")
    site.use_teacher(teacher_file())
    site.teach(1, 4)
    gate = site.folder / "go"
    scheduler = schedule(site, board, f"import os\nwhile not os.path.exists({str(gate)!r}): pass")
    for _ in range(3):
        scheduler.poll()
    assert ("started the second look" in caplog.text, "trainer" in caplog.messages[-1]) == (
        True,
        False,
    )
    gate.touch()
    wait_until(lambda: scheduler.poll() or "started the trainer" in caplog.text, "the trainer")
    scheduler.stop()


def test_a_retry_that_works_clears_the_failure(site, board, monkeypatch):
    monkeypatch.setattr(learning_scheduler, "FIRST_BACKOFF_SECONDS", 0)
    site.teach(1, 4)
    scheduler = schedule(site, board, f"open({str(site.folder / 'mended')!r})")
    wait_until(lambda: scheduler.poll() or scheduler.obstacles, "a failure")
    (site.folder / "mended").touch()
    finish(scheduler)
    assert scheduler.obstacles == []
