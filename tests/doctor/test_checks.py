import json
import os
import sys
from datetime import datetime, timedelta, timezone

import pytest
import torch

from edge_agoe.doctor import device, software
from edge_agoe.doctor.checks import run_checks
from edge_agoe.station.settings import Settings
from tests.board import Board
from tests.site import picture

NO_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "AMPLE_FREE_MIB", 0)
    return Board(tmp_path)


def troubles(state, board, *folders):
    found = [each for each in run_checks(state, folders, board.root) if each.level != "ok"]
    assert all(each.remedy for each in found)
    return {(each.check, each.level): f"{each.detail} {each.remedy}" for each in found}


def test_a_sound_station_passes_with_a_real_inference(site):
    site.put("a.jpg", picture(1))
    site.ingest()
    findings = json.loads(site.run("doctor", site.inbox, "--json").stdout)
    assert "ExecutionProvider" in {each["check"]: each["detail"] for each in findings}["inference"]


@pytest.mark.slow
def test_a_failure_is_the_exit_code(site):
    for path in site.state.rglob("*.onnx"):
        path.write_bytes(b"damaged")
    assert "models rollback" in site.run("doctor", check=False).stdout


def test_before_init_the_device_is_checked_and_nothing_is_made(board):
    assert list(troubles(board.root / "new/state", board)) == [("database", "warning")]
    assert not (board.root / "new").exists()


@NO_GPU
def test_cpu_builds_and_numpy_2_are_noticed_on_a_jetson(site, board, monkeypatch):
    board.write("etc", nv_tegra_release="# R36 (release), REVISION: 4.3, BOARD: generic")
    versions = {"onnxruntime": "1.23", "onnxruntime-gpu": "1.23", "numpy": "2.1"}
    monkeypatch.setattr(software, "installed_versions", lambda: versions)
    monkeypatch.setattr(torch.version, "cuda", None)
    found = troubles(site.state, board)
    assert "pip uninstall" in found["wheels", "failure"]
    assert "numpy<2" in found["wheels", "warning"]
    assert "onnxruntime-gpu" in found["providers", "warning"]
    assert "built for the CPU" in found["trainer", "warning"]


@NO_GPU
def test_a_gpu_that_is_asked_for_and_missing_is_a_failure(make_site, board):
    site = make_site(provider="cuda", device="cuda")
    assert list(troubles(site.state, board)) == [("providers", "failure"), ("trainer", "failure")]


def test_libraries_that_do_not_load_are_named(site, board, monkeypatch):
    for name in ("onnxruntime", "timm"):
        monkeypatch.setitem(sys.modules, name, None)
    assert list(troubles(site.state, board)) == [("providers", "failure"), ("trainer", "failure")]


def test_a_bad_setting_a_full_disk_and_bad_folders_are_named(make_site, board, monkeypatch):
    site = make_site()
    (site.state / "config.toml").write_text("scan_seconds = -1")
    monkeypatch.setattr(device, "LEAST_FREE_MIB", 2**50)
    monkeypatch.setattr(device, "AMPLE_FREE_MIB", 2**50)
    board.heat(99)
    found = troubles(site.state, board, site.inbox / "card", site.state / "config.toml")
    assert "scan_seconds" in found.pop(("settings", "failure"))
    assert "too hot" in found.pop(("learning", "warning"))
    assert list(found) == [("folder", "warning"), ("folder", "failure"), ("disk", "failure")]


def test_a_file_that_the_station_cannot_write_is_named(site, board):
    lock = site.state / "write.lock"
    lock.chmod(0o444)
    if os.geteuid() == 0:
        os.chown(lock, 12345, -1)
    assert "write.lock" in troubles(site.state, board)["permissions", "failure"]


@pytest.mark.parametrize("place", [0, -4096])
def test_a_damaged_database_is_named_and_left_as_it_is(site, board, place):
    site.teach(1, 4)
    site.close()
    path = site.state / "station.db"
    data = bytearray(path.read_bytes())
    data[place : place + 100] = b"\xff" * 100
    path.write_bytes(data)
    assert "damaged" in troubles(site.state, board)["database", "failure"]
    assert path.read_bytes() == data


def test_a_runtime_that_no_longer_gives_the_stored_answer_is_a_failure(site, board):
    site.put("a.jpg", picture(1))
    site.ingest()
    model, embeddings = site.store.models.serving().id, site.store.embeddings
    other = -embeddings.get(model, 1)
    with site.store.transaction():
        embeddings.put(model, 1, other)
    assert "off by" in troubles(site.state, board)["inference", "failure"]


def test_a_clock_that_has_gone_back_is_noticed():
    now = datetime.now(timezone.utc)
    assert device.check_clock(now).level == "ok"
    assert "before the last image" in device.check_clock(now + timedelta(days=1)).detail


def test_a_runtime_that_aborts_with_cores_offline_is_named(tmp_path, monkeypatch):
    (core := tmp_path / "sys/devices/system/cpu/cpu4").mkdir(parents=True)
    (core / "online").write_text("0\n")
    board = software.Board.read(tmp_path)
    assert [each.level for each in software.check_providers(board, Settings())] == ["ok"]
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (finding,) = software.check_providers(board, Settings())
    assert (finding.level, "every core online" in finding.remedy) == ("failure", True)
