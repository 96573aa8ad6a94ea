"""The package as a user gets it. Its dependencies are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(source, tmp_path, weights):
    copy, pip = tmp_path / "source", [sys.executable, "-m", "pip"]
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__py*"))
    build = ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        call(*pip, "wheel", *build, "--wheel-dir", tmp_path, copy)
        package = next(tmp_path.glob("*.whl"))
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            call(*git, *step)
        package = f"git+{copy.as_uri()}"

    home = tmp_path / "venv"
    venv.create(home)
    # A folder named in a .pth file joins the path, but its own editable installs do not.
    site_packages = next(home.glob("lib/*/site-packages"))
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    call(home / "bin/python", "-m", "pip", "install", *build, "--ignore-installed", package)
    shutil.rmtree(copy)

    assert (site_packages / "edge_agoe/manifests/mobilenet_v2.json").exists()
    assert (site_packages / "edge_agoe/review/static/index.html").exists()
    environment = os.environ | {"EDGE_AGOE_INPUT_SIZE": "32", "PYTHONPATH": ""}
    environment["EDGE_AGOE_ROUND_LABELS"] = "96"
    output = call(home / "bin/edge-agoe", "demo", "--weights", weights, env=environment, cwd=home)
    assert "SYNTHETIC" in output
    assert "Station (AGOE)" in output
