"""The oldest and the newest Python, each with the lowest and the newest libraries allowed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
# Clips, images, the database, the exchange of files, ONNX Runtime, rounds, the page and sync.
TESTS = [
    "tests/cli",
    "tests/ingest/test_clips.py",
    "tests/labelling/test_changes.py",
    "tests/review/test_routes.py",
    "tests/predict/test_second_look.py",
    "tests/sync/test_stick.py",
    "tests/learn/test_trainer.py",
    "tests/models",
    "tests/vision",
]
TOOLS = "hypothesis", "pandas", "playwright", "pytest", "pytest-xdist"
# As it is before the tests' own settings, so that uv finds its cache.
ASKED = dict(os.environ) if os.environ.get("EDGE_AGOE_TEST_VERSIONS") else None


@pytest.mark.slow
@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
@pytest.mark.parametrize("python", ["3.10", "3.13"])
def test_the_main_paths_work(python, resolution, tmp_path, uv_environment):
    def call(*command, **more):
        done = subprocess.run(
            command, cwd=ROOT, env=uv_environment | more, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-9000:] + done.stderr[-9000:]

    call(UV, "venv", "--quiet", "--python", python, tmp_path)
    install = UV, "pip", "install", "--python", tmp_path, "--only-binary", ":all:"
    call(*install, "--resolution", resolution, "-r", "pyproject.toml", "--extra=server")
    call(*install, "--quiet", *TOOLS)
    call(UV, "pip", "install", "--python", tmp_path, "--quiet", "--no-deps", "--editable", ".")
    call(tmp_path / "bin/pytest", "-q", "-m", "not slow", *TESTS, OMP_NUM_THREADS="1")


@pytest.fixture
def uv_environment():
    if not ASKED:
        pytest.skip("It downloads several versions of torch: run `make test-versions`")
    return ASKED
