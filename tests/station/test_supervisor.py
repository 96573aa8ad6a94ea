import sys

from edge_agoe.station.status import read_status
from edge_agoe.station.supervisor import Supervisor
from tests.site import wait_until


def finish(supervisor):
    wait_until(lambda: supervisor.tend() or not supervisor.is_running, "the trainer's end")


def test_no_trainer_starts_until_a_round_is_due(site):
    supervisor = Supervisor(site.station, [sys.executable, "-c", ""])
    site.teach(1, 3)
    supervisor.tend()
    assert not supervisor.is_running
    site.teach(4, 4)
    supervisor.tend()
    assert supervisor.is_running
    finish(supervisor)


def test_a_killed_trainer_shows_in_status_and_is_not_restarted_at_once(site):
    suicide = "import os; os.kill(os.getpid(), 9)"
    supervisor = Supervisor(site.station, [sys.executable, "-c", suicide])
    site.teach(1, 4)
    finish(supervisor)
    site.teach(5, 5)
    supervisor.tend()
    assert not supervisor.is_running
    assert "was killed" in read_status(site.station).warnings[0]
