"""What each released version stored, made by that version's own code from git history."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.detectors import detector_file
from tests.teachers import one_class_detector, teacher_file

HERE = Path(__file__).parent
RELEASED = ["2fddb2c", "351ea78"]


@dataclass(frozen=True)
class Released:
    code: Path
    folder: Path
    told: dict

    def run(self, *arguments):
        """A command of the released version."""
        return python(self.code, "-m", "edge_agoe", *arguments)


def python(code, *arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        ["env", f"PYTHONPATH={code}", *command], cwd=code, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=RELEASED)
def released(request, shared, scenes, mobilenet_weights, tmp_path):
    """A copy that the test may change."""

    def make(folder):
        archive = ["git", "-C", HERE.parents[1], "archive", request.param, "edge_agoe", "models"]
        done = subprocess.run(archive, capture_output=True)
        assert done.returncode == 0, f"These tests need the whole git history. {done.stderr}"
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as files:
            files.extractall(folder / "code", filter="data")
        (folder / "code/models").rename(folder / "code/edge_agoe/models")
        (folder / "stored").mkdir()
        (folder / "detector.onnx").write_bytes(one_class_detector())
        (folder / "teacher.onnx").write_bytes(teacher_file())
        (folder / "people-detector.onnx").write_bytes(detector_file())
        script = HERE / f"make_{request.param}.py"
        python(folder / "code", script, folder / "stored", scenes, mobilenet_weights, folder)

    made = shared(f"released-{request.param}", make)
    folder = shutil.copytree(made / "stored", tmp_path / "stored")
    return Released(made / "code", folder, json.loads((folder / "told.json").read_text()))
