import fcntl
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from edge_agoe.store.schema import VERSION
from tests.firmware.scratch import NVIDIA_TORCH, SCRIPTS, SITE, SYSTEMCTL, make_python, package


def test_an_upgrade_shares_nvidias_files_and_keeps_the_labels(upgraded):
    assert upgraded.serving() == ("2", ["bobcat"])
    assert upgraded.installed()["torch"] == NVIDIA_TORCH
    old, new = (upgraded.prefix / "releases" / n / SITE / "torch/version.py" for n in "12")
    assert old.samefile(new)


def test_one_earlier_version_is_kept_and_it_takes_the_later_labels(upgraded):
    upgraded.install("3", database_format=2)
    assert upgraded.versions() == ["2", "3"]
    assert list((upgraded.state / "snapshots").iterdir()) == []
    upgraded.edge_agoe("label", "--as", "deer")
    upgraded.rollback()
    assert upgraded.serving() == ("2", ["bobcat", "deer"])
    assert "no earlier version" in upgraded.rollback(succeeds=False)


def test_a_version_that_fails_doctor_never_meets_the_database_or_the_service(station):
    station.calls()
    message = station.install("2", database_format=2, fault="doctor", succeeds=False)
    assert "doctor is broken" in message
    assert station.serving() == ("1", ["bobcat"])
    assert not any(call.startswith("systemctl") for call in station.calls())
    assert station.versions() == ["1"]
    assert list((station.state / "snapshots").iterdir()) == []


@pytest.mark.slow
def test_a_daemon_that_keeps_restarting_is_taken_back_and_its_label_is_kept(station):
    crashing = """
        if [[ $1 == show && $root/opt/edge-agoe/current -ef $root/opt/edge-agoe/releases/2 ]]; then
          "$root/usr/local/bin/edge-agoe" label --as deer
          echo $$
        fi
    """
    station.stand_in("systemctl", crashing + SYSTEMCTL)
    message = station.install("2", database_format=2, succeeds=False)
    assert station.serving() == ("1", ["bobcat"])
    assert str(station.state / "set-aside/1/labels.csv") in message
    assert "deer" in (station.state / "set-aside/1/labels.csv").read_text()


@pytest.mark.slow
def test_a_kill_before_the_switch_leaves_the_old_version_working(station):
    station.stand_in("sync", "kill -KILL $PPID")
    station.install("2", database_format=2, succeeds=False)
    assert station.versions() == ["1", "2", "work"]
    assert station.serving() == ("1", ["bobcat"])


@pytest.mark.slow
def test_a_version_that_does_not_start_is_taken_back_even_by_the_run_after_a_kill(station):
    station.stand_in("systemctl", "kill -KILL $PPID")
    station.install("2", database_format=2, fault="watch", succeeds=False)
    assert station.serving() == ("2", ["bobcat"])
    station.stand_in("systemctl", SYSTEMCTL)
    assert "Went back" in station.install("2", database_format=2, fault="watch", succeeds=False)
    assert station.serving() == ("1", ["bobcat"])
    assert not (station.state / "set-aside").exists()


@pytest.mark.slow
def test_a_dropped_terminal_takes_an_unproven_version_back(station):
    station.stand_in("sleep", 'rm "$0"; kill -HUP $PPID')
    station.install("2", succeeds=False)
    assert station.serving() == ("1", ["bobcat"])


def test_rollback_over_later_labels_needs_consent_and_sets_them_aside(upgraded):
    upgraded.edge_agoe("label", "--as", "deer")
    (upgraded.state / "models/first").rename(upgraded.state / "models/later")
    upgraded.calls()
    assert "lacks 1 label change(s)" in upgraded.rollback(succeeds=False)
    assert upgraded.calls()[-1] == "systemctl start --no-block edge-agoe.service"
    assert upgraded.serving() == ("2", ["bobcat", "deer"])

    upgraded.rollback("--restore-database")
    assert upgraded.serving() == ("1", ["bobcat"])
    assert (upgraded.state / "models/first").read_text() == "starting weights"
    aside, newer = upgraded.state / "set-aside/1", upgraded.prefix / "releases/2/bin/edge-agoe"
    assert upgraded.call(newer, "status", "--state", aside).stdout == "bobcat deer\n"
    assert (aside / "models/later").exists()


def test_the_database_is_not_replaced_under_a_program_that_has_it_open(upgraded):
    with closing(sqlite3.connect(upgraded.state / "station.db")) as database:
        database.execute("select * from changes").fetchall()
        assert "has the database open" in upgraded.rollback(succeeds=False)
    assert upgraded.serving() == ("2", ["bobcat"])


def test_a_database_that_the_new_version_damaged_is_set_aside(upgraded):
    (upgraded.state / "station.db").write_bytes(b"damaged" * 999)
    assert "cannot be counted" in upgraded.rollback("--restore-database")
    assert upgraded.serving() == ("1", ["bobcat"])
    assert (upgraded.state / "set-aside/1/station.db").read_bytes() == b"damaged" * 999


def test_rollback_to_a_version_that_no_longer_starts_is_undone(upgraded):
    (upgraded.prefix / "releases/1/format").write_text("2")  # so it meets a database it refuses
    assert "newer one serves again" in upgraded.rollback(succeeds=False)
    assert upgraded.serving() == ("2", ["bobcat"])


def test_a_version_too_old_for_the_database_is_refused(upgraded):
    assert "has format 2" in upgraded.install("1", succeeds=False)
    assert upgraded.serving() == ("2", ["bobcat"])


def test_two_installs_cannot_run_at_once(station):
    with (station.root / "run/edge-agoe/releases.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is running" in station.install("2", succeeds=False)


@pytest.mark.slow
def test_a_plain_virtual_environment_is_upgraded_and_can_be_gone_back_to(bare, shelf):
    bare.be_jetson()
    python = make_python(bare.prefix, (shelf / "nvidia").iterdir())
    early = package(bare.root, "0", store="elsewhere")  # so it cannot be asked for its format
    bare.call(python, "-m", "pip", "install", "--no-deps", early)
    unit = bare.write("etc/systemd/system/edge-agoe.service", "by hand")
    bare.state.mkdir(parents=True)
    for arguments in ("init", "--weights", shelf / "weights"), ("label", "--as", "bobcat"):
        bare.call(bare.prefix / "bin/edge-agoe", *arguments, "--state", bare.state)

    bare.install("1", database_format=2)
    assert bare.serving() == ("1", ["bobcat"])
    assert bare.installed()["torch"] == NVIDIA_TORCH
    assert sorted(path.name for path in bare.prefix.iterdir()) == ["bin", "current", "releases"]
    bare.rollback()
    assert bare.serving() == ("0", ["bobcat"])
    assert unit.read_text() == "by hand"


@pytest.fixture
def snapshots(site):
    def run(*arguments):
        command = sys.executable, "-I", SCRIPTS / "snapshots.py", site.station.folder, *arguments
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_snapshots_understand_the_real_database(site, snapshots):
    assert snapshots("format").stdout == f"{VERSION}\n"
    assert snapshots("take").returncode == 0
    site.teach(1, 1)
    site.close()
    assert "lacks 1 label change(s) and 4 image(s)" in snapshots("restore", str(VERSION)).stderr


@pytest.mark.slow
def test_a_station_reads_clips_with_or_without_the_flag(station):
    assert "av" in station.installed()
    assert "already installed" in station.install("1", "--video")
