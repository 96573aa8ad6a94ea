"""Downloads, from a server on this machine that answers as the hub and PyPI do."""

import fcntl
import hashlib
import io
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import safetensors.torch
import torchvision
from huggingface_hub import constants, file_download

from edge_agoe.errors import Refusal
from edge_agoe.locks import try_lock
from edge_agoe.models import detector_files, model_files
from edge_agoe.models.assembly import read_start
from edge_agoe.models.detector_files import CHECKPOINT, default_checkpoint
from edge_agoe.models.downloads import (
    DEFAULT_TEACHER,
    IMAGE_TEXT_MODEL,
    PEOPLE_DETECTOR,
    PINS,
    from_hub,
)
from edge_agoe.models.manifest import registry
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station
from edge_agoe.store import Store
from edge_agoe.store.database import migration
from firmware_scripts import detector as bundled
from tests.detectors import detector_file
from tests.teachers import one_class_detector, teacher_file

ALL = ["MegadetectorLite", DEFAULT_TEACHER, PEOPLE_DETECTOR]
WHEEL, REVISION = "/zamba.whl", "1" * 40


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def address(repository):
    return f"/{repository}/resolve/{REVISION}/model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.on_request(self.path)
        data = self.server.files.get(self.path, 404)
        status, data = (data, b"") if isinstance(data, int) else (200, data)
        self.send_response(status)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", sha256(data))
        self.send_header("Content-Length", len(data))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Its `files` are small models in place of the defaults, or a status, under their addresses."""

    def publish(repository, data):
        monkeypatch.setitem(PINS, repository, (REVISION, sha256(data)))
        server.files[address(repository)] = data

    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr(CHECKPOINT, one_class_detector())
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.publish = {WHEEL: wheel.getvalue()}, [], publish
        server.on_request = server.asked.append
        publish(DEFAULT_TEACHER, teacher_file())
        publish(PEOPLE_DETECTOR, detector_file())
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(detector_files, "WHEEL_URL", url + WHEEL)
        monkeypatch.setattr(detector_files, "WHEEL_SHA256", sha256(wheel.getvalue()))
        monkeypatch.setattr(detector_files, "CHECKPOINT_SHA256", sha256(one_class_detector()))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def init(tmp_path, weights):
    """Runs `init`, and returns the names of the station's models and its notices."""

    def run(**settings):
        start = {} if (tmp_path / "state").exists() else {"weights": weights}
        with open_station(tmp_path / "state", Settings(**start | settings), create=True) as station:
            initialise(station)
            store, looks = station.store, station.store.second_look
            files = store.detections.detector(), looks.teacher(), looks.people_detector()
            return [file and file.name for file in files], store.models.lacking.get()

    return run


def test_what_could_not_be_had_is_told_and_then_fetched_with_no_lock_held(hub, init, tmp_path):
    def note_lock(_):
        with (tmp_path / "state/trainer.lock").open() as lock:
            was_free.append(try_lock(lock, fcntl.LOCK_EX))

    files, hub.files, was_free = hub.files, {}, []
    names, lacking = init()
    assert (names, list(lacking)) == ([None] * 3, ["detector", "teacher"])
    assert "classifies whole frames" in lacking["detector"]
    assert "did not provide facebook/dinov2-small: HTTP 404" in lacking["teacher"]
    hub.files, hub.on_request = files | {address(PEOPLE_DETECTOR): 403}, note_lock
    names, lacking = init()
    assert (names, list(lacking)) == ([*ALL[:2], None], ["people detector"])
    hub.files = files
    assert init() == (ALL, None)
    assert set(was_free) == {True}


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("detector", [None, ALL[1], None]),
        ("teacher", [ALL[0], None, None]),
        ("people_detector", [*ALL[:2], None]),
    ],
)
def test_a_model_that_was_declined_is_never_fetched(hub, init, flag, names):
    files, hub.files = hub.files, {}
    init()
    init(**{flag: "None"})
    hub.files = files
    assert init() == (names, None)
    assert init(**{"detector" if flag == "teacher" else "teacher": "default"}) == (names, None)


def test_a_choice_made_during_the_download_stands(hub, init, tmp_path):
    def decline(path):
        if path == WHEEL:
            hub.on_request = len
            with open_station(tmp_path / "state", Settings(detector="none")) as station:
                initialise(station)

    files, hub.files = hub.files, {}
    init(teacher="none")
    hub.files, hub.on_request = files, decline
    assert init() == ([None] * 3, None)


def test_a_one_class_detector_that_comes_later_brings_the_people_detector(hub, init, tmp_path):
    (tmp_path / "md.onnx").write_bytes(detector_file())
    assert init(detector=tmp_path / "md.onnx") == (["md.onnx", ALL[1], None], None)
    assert init(detector="default") == (ALL, None)


def test_nothing_is_downloaded_without_the_means_to_use_it(hub, init, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=2**20)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        _, lacking = init(storage_mib=512)
        assert "is too full" in lacking["detector"]
        assert "storage_mib of 1024" in lacking["teacher"]
    with monkeypatch.context() as patch:
        patch.setattr(model_files, "HAS_TORCH", False)
        assert all("needs PyTorch" in notice for notice in init()[1].values())
    assert hub.asked == []
    assert init() == (ALL, None)


def test_a_retry_offline_imports_no_torch_and_reads_no_named_file_again(init, tmp_path, weights):
    (detector := tmp_path / "md.onnx").write_bytes(detector_file())
    init(detector=detector)
    detector.unlink()
    settings = Settings(detector=detector, weights=weights).as_environment()
    command = sys.executable, "-X", "importtime", "-m", "edge_agoe", "init", "--state"
    done = subprocess.run(
        [*command, tmp_path / "state"], env=os.environ | settings, capture_output=True, text=True
    )
    assert (done.returncode, "goes on without a teacher" in done.stderr) == (0, True)
    assert "torch" not in {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_every_shipped_backbone_is_pinned():
    shipped = {each.hub_repository for name, each in registry().items() if name != "tiny"}
    assert PINS.keys() == shipped | {DEFAULT_TEACHER, PEOPLE_DETECTOR, IMAGE_TEXT_MODEL}


def test_other_bytes_are_refused_and_a_cached_copy_that_went_bad_is_replaced(hub):
    files = hub.files
    hub.files = dict.fromkeys(files, b"altered")
    for download in (default_checkpoint, lambda: from_hub(DEFAULT_TEACHER)):
        with pytest.raises(Refusal, match="published SHA-256"):
            download()
    with pytest.raises(SystemExit, match="SHA-256"):
        bundled.download(Path(os.devnull), detector_files.WHEEL_URL)
    hub.files = files
    for _ in range(2):  # the second time from the caches alone
        assert from_hub(DEFAULT_TEACHER).read_bytes() == teacher_file()
        assert default_checkpoint() == one_class_detector()
        hub.files = {}


def test_a_full_disk_and_an_unusable_cache_are_not_blamed_on_the_network(
    hub, tmp_path, monkeypatch
):
    def to_full_disk(*_, **__):
        Path("/dev/full").write_bytes(b"a model")

    monkeypatch.setattr(file_download, "http_get", to_full_disk)
    with pytest.raises(Refusal, match=r"The disk of .*hub is full"):
        from_hub(DEFAULT_TEACHER)
    shutil.rmtree(tmp_path / "hub")
    (tmp_path / "hub").touch()
    with pytest.raises(Refusal, match=r"Cannot use .*hub.*: Not a directory"):
        from_hub(DEFAULT_TEACHER)


def test_resnet_stands_in_only_where_the_hub_refuses_mobilenet(hub, caplog):
    first = registry()["mobilenet_v2"].hub_repository
    resnet = safetensors.torch.save(torchvision.models.resnet18().state_dict())
    hub.publish("timm/resnet18.a1_in1k", resnet)
    hub.publish(first, b"whole")
    hub.files[address(first)] = b"cut"
    with pytest.raises(Refusal, match=r"No starting weights.*SHA-256"):
        read_start(None)
    shutil.rmtree(constants.HF_HUB_CACHE)
    hub.files[address(first)] = 403
    assert read_start(None).manifest.architecture == "resnet18"
    assert "Taking timm/resnet18.a1_in1k" in caplog.text


def setting(teacher="", people=""):
    return Settings(teacher=teacher, people_detector=people).teacher_choice


@pytest.mark.parametrize(
    ("facts", "roles"),
    [
        ({}, []),
        ({"detector_setting": "", "teacher_setting": ""}, ["detector", "teacher"]),
        ({"detector_setting": "none", "teacher_setting": setting("none")}, []),
        ({"detector_setting": "none", "teacher_setting": setting(people="none")}, ["teacher"]),
        ({"detector": "", "teacher": "", "teacher_setting": ""}, ["people detector"]),
        ({"detector": "", "teacher": "", "teacher_setting": setting("t.onnx", "NONE")}, []),
        ({"detector": "", "detector_setting": "", "teacher": "", "people_detector": ""}, []),
    ],
)
def test_an_upgrade_finds_the_downloads_that_failed(tmp_path, facts, roles):
    with closing(sqlite3.connect(tmp_path / "station.db")) as database:
        database.executescript("".join(map(migration, range(1, 11))))
        database.executemany("insert into facts values (?, ?)", facts.items())
        database.commit()
    with closing(Store(tmp_path / "station.db")) as store:
        lacking = store.models.lacking.get()
    assert (lacking and list(lacking)) == (roles or None)
