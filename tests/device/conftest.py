"""What does not depend on the present code is kept in the folder EDGE_AGOE_TEST_DEVICE names."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.detectors import detector_file
from tests.device import image
from tests.device.guest import Guest
from tests.site import INPUT_SIZE, run

FOLDER = os.environ.get("EDGE_AGOE_TEST_DEVICE")
ROOT = Path(__file__).parents[2]
RELEASED = "2fddb2c"
ABORTING_RUNTIME = "onnxruntime==1.22.0"
SETTINGS = f"""EDGE_AGOE_INPUT_SIZE={INPUT_SIZE}
EDGE_AGOE_ROUND_LABELS=8
EDGE_AGOE_EXPORT_ROUNDS=1
EDGE_AGOE_MIN_FREE_MIB=0
PYTHONPYCACHEPREFIX=/var/cache/edge-agoe/python"""
# Compiling all of torch would take half an hour. With the last setting, what is used is compiled.
LAZILY = "PIP_COMPILE=0"


def make_bundle(guest, code, flags=""):
    """From wheels that stand for the network. Returns the command that installs it."""
    offline = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/mnt/wheels"
    script = f"/mnt/{code}/firmware_scripts/bundle.sh --package /mnt/{code}/*.whl"
    weights = "--weights /mnt/export/weights.safetensors"
    guest.run(f"{offline} bash {script} {weights} {flags} /root/{code}")
    return f"bash /root/{code}/firmware_scripts/install.sh --settle 5"


@contextmanager
def booted(folder, base, name, supplies):
    guest = Guest(folder, image.overlay(base, folder / name), supplies).power_on()
    try:
        yield guest
    finally:
        guest.cut_power()


@pytest.fixture(scope="session")
def folder():
    if not FOLDER:
        pytest.skip("It boots an emulated machine for an hour: run `make test-device`")
    (path := Path(FOLDER).resolve()).mkdir(exist_ok=True)
    return path


@pytest.fixture(scope="session")
def debian(folder):
    if not (disk := folder / "debian.qcow2").exists():
        image.make_debian(folder, folder / "new.qcow2")
        (folder / "new.qcow2").rename(disk)
    return disk


@pytest.fixture(scope="session")
def exporting(tmp_path_factory, data, real_detector):
    """A station on the host, with the real detector."""
    state, weights = tmp_path_factory.mktemp("host"), data / "weights/mobilenet_v2.safetensors"
    run("init", "--state", state, "--weights", weights, "--detector", real_detector)
    return state


@pytest.fixture(scope="session")
def supplies(folder, exporting, tmp_path_factory):
    stick = tmp_path_factory.mktemp("supplies")
    tracked = image.call(
        "git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard"
    )
    for name in (name for name in tracked.splitlines() if (ROOT / name).exists()):
        (stick / "present" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, stick / "present" / name)
    image.call("git", "-C", ROOT, "archive", "--output", stick / "released.tar", RELEASED)
    shutil.unpack_archive(stick / "released.tar", stick / "released")
    for code in stick / "present", stick / "released":
        image.call("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", code, code)
    if not (wheels := folder / "wheels").exists():
        image.fetch_wheels([stick / "present", stick / "released"], wheels)
    shutil.copytree(wheels, stick / "wheels")
    image.download_wheels(stick / "aborting", ABORTING_RUNTIME)
    run("models", "export", stick / "export", "--state", exporting)
    (stick / "colourful.onnx").write_bytes(detector_file())
    return image.filesystem_of(stick, tmp_path_factory.mktemp("disk") / "supplies.raw", "2G")


@pytest.fixture
def bare(folder, debian, supplies):
    with booted(folder, debian, "bare.qcow2", supplies) as guest:
        yield guest


@pytest.fixture
def released(folder, debian, supplies):
    """A station that the released version's own scripts have installed."""
    if not (disk := folder / f"{RELEASED}.qcow2").exists():
        with booted(folder, debian, "new.qcow2", supplies) as guest:
            guest.run(f"echo '{SETTINGS}' >/etc/default/edge-agoe")
            guest.run(f"{LAZILY} {make_bundle(guest, 'released')}")
            guest.shut_down()
        guest.disk.rename(disk)
    with booted(folder, disk, "released.qcow2", supplies) as guest:
        yield guest
