"""The real daemon, as a process of its own."""

import logging
import os
import re
import resource
import select
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest

from edge_agoe import progress
from edge_agoe.daemon import file_events
from edge_agoe.daemon.signals import Signals
from edge_agoe.daemon.watcher import Daemon
from edge_agoe.ingest import inbox
from edge_agoe.learn.schedule import learning_due
from tests.backbones import serve_backbone
from tests.site import picture, run, wait_until


def test_the_station_learns_its_site_from_end_to_end(make_site, poor):
    site = make_site(poor)
    daemon = site.start_daemon()
    first = site.status()["model"]
    rows = site.put_scenes(1, 40)
    site.wait_for_images(160)
    assert {row["prediction"] for row in site.export()} == {"unknown"}
    assert "edge-agoe label" in site.log.read_text()

    site.run("label", "--from", site.sheet(rows[:64]))
    wait_until(lambda: all(r.prediction != "unknown" for r in site.records()), "the head's labels")
    wait_until(site.store.models.in_shadow, "a candidate")
    site.run("label", "--from", site.sheet(rows[64:]))
    wait_until(lambda: site.store.models.serving().round, "a promotion")
    wait_until(lambda: not learning_due(site.store, site.settings), "the last round")

    status = site.status()
    model = status["model"]
    assert (status["labelled"], status["daemon"]) == (160, daemon.pid)
    assert model["id"] != first["id"]
    assert Path(model["onnx"]).read_bytes() != Path(first["onnx"]).read_bytes()

    tints = enumerate(["red", "green", "blue", "yellow"] * 8)
    paths = {
        site.put(f"new{n}.jpg", picture(-n - 1, 10**6 + 1000 * n, tint=t)): t for n, t in tints
    }
    truth = {path.name: f"{tint} bird" for path, tint in paths.items()}
    site.wait_for_images(192)
    new = [row for row in site.export() if row["file"] in truth]
    assert {row["first_model"] for row in new} == {model["id"]}
    assert sum(row["first_prediction"] == truth[row["file"]] for row in new) > len(new) / 3

    assert "libtorch" not in Path(f"/proc/{daemon.pid}/maps").read_text()
    daemon.terminate()
    assert daemon.wait() == 0
    assert "Traceback" not in site.log.read_text()


@pytest.mark.slow
def test_a_swap_drops_no_image(site):
    site.teach(1, 4)
    first, second = site.store.models.frozen(), serve_backbone(site, 2)
    site.start_daemon("--no-learn")
    for turn, model in enumerate([first, second] * 3, start=1):
        for number in range(20):
            site.put(f"{turn}-{number}.jpg", picture(f"{turn}-{number}"))
        site.wait_for_images(16 + 20 * turn - 19)
        with site.store.transaction():
            site.store.models.decide("promoted", model.id, "By a test.")
    site.wait_for_images(136)
    records = site.records()[16:]
    assert len({record.file for record in records}) == len(records) == 120
    assert {record.first_model for record in records} == {first.id, second.id}
    wait_until(lambda: {each.model for each in site.records()} == {second.id}, "the rescoring")
    assert site.store.rounds.count() == 0


@pytest.mark.slow
def test_sigterm_stops_the_trainer_too_and_once_finishes_its_work(site):
    site.teach(1, 8)
    daemon = site.start_daemon()
    started = wait_until(lambda: re.search(r"process (\d+)", site.log.read_text()), "the trainer")
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait() == 0
    assert not Path(f"/proc/{started[1]}").exists()
    site.run("watch", site.inbox, "--once")
    assert site.store.rounds.count() == 2


@pytest.mark.slow
def test_the_daemon_outlives_failed_writes_and_loses_nothing(site):
    daemon = site.start_daemon()
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4096, usual[1]))
    site.put("a.jpg", picture(1))
    assert "free space" in wait_until(lambda: site.status()["warnings"], "the failed write")[0]
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, usual)
    site.wait_for_images(1)
    assert [(record.file, record.failure) for record in site.records()] == [("a.jpg", None)]
    wait_until(lambda: not site.status()["warnings"], "the warning's end")


@pytest.mark.slow
def test_a_file_that_crashes_the_decoder_stops_the_daemon_only_once(site, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, PIL.Image\n"
        "PIL.Image.init()\n"
        "PIL.Image.register_open('BMP', lambda *_: ctypes.string_at(0), lambda d: d == b'poison')"
    )
    for name, data in (("a.jpg", picture(1)), ("b.jpg", b"poison"), ("c.jpg", picture(2))):
        site.put(name, data)
    once, flawed = ("watch", site.inbox, "--once"), os.environ | {"PYTHONPATH": str(tmp_path)}
    assert site.run(*once, env=flawed, check=False).returncode == -signal.SIGSEGV
    for _ in range(2):
        site.run(*once, env=flawed)
    assert {record.file: record.failure for record in site.records()} == {
        "a.jpg": None,
        "b.jpg": "Reading the file ends the decoder: Segmentation fault.",
        "c.jpg": None,
    }


@pytest.mark.slow
def test_a_second_daemon_is_refused_with_the_first_ones_process_id(site):
    daemon = site.start_daemon()
    assert f"process {daemon.pid}" in site.run("watch", site.inbox, check=False).stderr


def test_file_events_alone_find_a_paused_file_a_moved_folder_and_a_late_card(make_site):
    site = make_site(scan_seconds=10_000, patience_seconds=10_000)
    site.inbox.rmdir()
    site.start_daemon()
    site.put("first.jpg", picture(0))
    site.wait_for_images(1)

    whole = picture(1)
    with (site.inbox / "slow.jpg").open("wb", buffering=0) as file:
        file.write(whole[:900])
        (site.folder / "card/DCIM").mkdir(parents=True)
        (site.folder / "card/DCIM/a.jpg").write_bytes(picture(2))
        (site.folder / "card").rename(site.inbox / "card")
        site.wait_for_images(2)
        file.write(whole[900:])
    site.wait_for_images(3)
    assert [(record.file, record.failure) for record in site.records()] == [
        ("first.jpg", None),
        ("card/DCIM/a.jpg", None),
        ("slow.jpg", None),
    ]


def test_the_periodic_scan_finds_what_raises_no_event(make_site):
    site = make_site(scan_seconds=0.5)
    (site.folder / "mount").mkdir()
    (site.inbox / "link").symlink_to(site.folder / "mount")
    site.put("a.jpg", picture(1))
    site.label_rows([("b.jpg", "fox")])
    site.start_daemon()
    site.wait_for_images(1)
    (site.folder / "mount/b.jpg").write_bytes(picture(2))
    wait_until(lambda: site.labels() == {"a.jpg": None, "link/b.jpg": "fox"}, "the waiting label")


def test_a_backlog_shows_progress(site, monkeypatch, caplog):
    site.put_scenes(1, 10)
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)
    with caplog.at_level(logging.INFO):
        Daemon(site.station, [site.inbox], Signals(), learn=False).run_once()
    assert caplog.messages[:5] == [f"Classified {done} of 40 images." for done in range(8, 41, 8)]


def test_systemd_hears_ready_then_the_watchdog(site):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(site.folder / "notify"))
        systemd.settimeout(180)
        site.start_daemon(env=os.environ | {"NOTIFY_SOCKET": systemd.getsockname()})
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]


@pytest.mark.slow
def test_watch_creates_the_station_without_importing_torch(site, weights, tmp_path):
    site.put("good.jpg", picture(1))
    site.put("bad.jpg", b"text")
    program = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))"
    (tmp_path / "sitecustomize.py").write_text(program)
    state = ["--state", tmp_path / "new"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "EDGE_AGOE_WEIGHTS": str(weights)}
    environment["EDGE_AGOE_INPUT_SIZE"] = "32"
    done = run("watch", site.inbox, "--once", *state, env=environment)
    assert done.stdout == "False\n"
    assert "ExecutionProvider" in done.stderr
    assert "2 in 1 events; 1 failed" in run("status", *state).stdout


def test_a_hang_up_makes_it_scan_at_once(make_site):
    site = make_site(scan_seconds=10_000)
    (site.folder / "mount").mkdir()
    (site.inbox / "link").symlink_to(site.folder / "mount")
    site.put("a.jpg", picture(1))
    daemon = site.start_daemon()
    site.wait_for_images(1)
    (site.folder / "mount/b.jpg").write_bytes(picture(2))
    daemon.send_signal(signal.SIGHUP)
    site.wait_for_images(2)
    assert daemon.poll() is None


@pytest.mark.slow
def test_status_says_why_the_daemon_does_not_learn_and_images_still_come(make_site):
    site = make_site(min_free_mib=10**9)
    site.teach(1, 4)
    site.start_daemon()
    assert "min_free_mib" in wait_until(lambda: site.status()["learning_waits"], "the reason")
    site.put("a.jpg", picture("new"))
    site.wait_for_images(17)
    assert "started the trainer" not in site.log.read_text()


def test_a_wake_up_is_kept_for_the_next_wait_and_any_number_fit():
    signals = Signals()
    for _ in range(10_000):
        signals.wake()
    signals.wait(10_000)
    assert not select.select([signals._receiver], [], [], 0)[0]


def test_a_watch_is_renewed_after_many_renames_and_still_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(file_events, "MOST_RENAMES", 1)
    with closing(file_events.FileEvents([tmp_path], lambda: None)) as events:
        assert [events.follow_mounts(), events.follow_mounts()] == [True, False]
        (tmp_path / "a.part").touch()
        (tmp_path / "a.part").rename(tmp_path / "a.jpg")
        wait_until(events.follow_mounts, "the renewal")
        (tmp_path / "b.jpg").touch()
        wait_until(lambda: tmp_path / "b.jpg" in events.drain(), "the new file")
