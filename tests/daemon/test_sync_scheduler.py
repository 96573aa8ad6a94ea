import sys
from types import SimpleNamespace

import pytest

from edge_agoe.daemon import link_schedulers
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.daemon.link_schedulers import SyncScheduler
from edge_agoe.station.link import Link, write_link
from tests.backbones import serve_backbone


@pytest.fixture
def runs_at(site, monkeypatch):
    """Whether a sync starts at a given second. It ends with the given exit code."""
    clock = SimpleNamespace(monotonic=None)
    monkeypatch.setattr(link_schedulers, "time", clock)
    command = [sys.executable, "-S", "-c", ""]
    scheduler = SyncScheduler(site.station, ChildProcess(command, site.settings))

    def runs_at(second, code=0):
        clock.monotonic, command[-1] = lambda: second, f"raise SystemExit({code})"
        scheduler.poll()
        if child := scheduler.child._process:
            child.wait()
            scheduler.poll()
        return child is not None

    return runs_at


def test_it_goes_at_the_start_for_changes_and_at_intervals(site, runs_at):
    assert not runs_at(1)
    write_link(site.state, Link("token"))
    assert [runs_at(2), runs_at(3)] == [True, False]
    serve_backbone(site, 2)
    assert runs_at(4)
    site.teach(1, 1)
    assert not runs_at(10)
    site.teach(2, 2)
    assert [runs_at(second) for second in (30, 50, 60, 700, 960)] == [0, 0, 1, 0, 1]


def test_it_backs_off_from_a_dead_link_whatever_changes(site, runs_at):
    write_link(site.state, Link("token"))
    assert runs_at(0, code=1)
    serve_backbone(site, 2)
    assert [runs_at(second, code=1) for second in (20, 30, 70, 90, 170)] == [0, 1, 0, 1, 0]
    assert [runs_at(second) for second in (210, 400)] == [1, 0]
