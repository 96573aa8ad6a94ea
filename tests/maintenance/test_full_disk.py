"""A real file system that fills. Mounting one needs root."""

import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.site import COMMAND, picture, wait_until


@pytest.fixture
def disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "none", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk, leaving=0):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while shutil.disk_usage(disk).free > leaving:
            filler.write(bytes(2**16))


@pytest.mark.slow
def test_a_full_disk_shows_in_status_takes_labels_to_the_last_and_mends_by_itself(site, disk):
    rows = site.teach(1, 2)
    site.close()
    site.state = shutil.copytree(site.state, disk / "state")
    fill(disk)
    assert "is full" in site.status()["warnings"][0]
    assert [(row["file"], row["label"]) for row in site.export()] == rows
    assert "free space" in site.run("label", "000.jpg", "--as", "fox", check=False).stderr

    site.put("new.jpg", picture("new"))
    command = [*COMMAND, "watch", site.inbox, "--state", site.state]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            assert "is full" in daemon.stderr.readline()
            (disk / "filler").unlink()
            wait_until(lambda: site.status()["images"] == 9, "the image that waited")
            fill(disk, leaving=2**20)
            assert any("is full" in line for line in daemon.stderr)
            site.run("label", "000.jpg", "--as", "fox")
            assert daemon.poll() is None
        finally:
            daemon.terminate()
    assert site.export()[0]["label"] == "fox"
