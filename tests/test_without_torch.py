"""A station whose processes cannot import PyTorch."""

import json
import os
import shlex

import pytest

from edge_agoe.learn.trainer import Trainer
from edge_agoe.server.access import add_station
from tests.detectors import LEFT, detector_file, scene
from tests.site import INPUT_SIZE, run
from tests.teachers import teacher_file


@pytest.fixture
def without_torch(tmp_path):
    """Runs a command on a station of its own."""
    hide = "import sys; sys.modules.update(torch=None, torchvision=None, timm=None)"
    (tmp_path / "sitecustomize.py").write_text(hide)
    settings = {"EDGE_AGOE_STATE": str(tmp_path / "state"), "EDGE_AGOE_INPUT_SIZE": str(INPUT_SIZE)}
    environment = (
        os.environ | settings | {"PYTHONPATH": str(tmp_path), "EDGE_AGOE_ROUND_LABELS": "1"}
    )
    return lambda *arguments, **options: run(*arguments, env=environment, **options)


@pytest.mark.slow
def test_it_starts_from_an_export_and_learns_from_labels(
    without_torch, make_site, mobilenet_state, tmp_path
):
    other = make_site(mobilenet_state)
    (tmp_path / "md.onnx").write_bytes(detector_file())
    (tmp_path / "colours.onnx").write_bytes(teacher_file())
    other.run("init", "--detector", tmp_path / "md.onnx", "--teacher", tmp_path / "colours.onnx")
    _, *command = shlex.split(other.run("models", "export", tmp_path / "an export").stdout)
    assert "Its teacher is teacher.onnx" in without_torch(*command).stdout

    (card := tmp_path / "card").mkdir()
    colours = ["red", "yellow"] * 4
    for number, colour in enumerate(colours):
        (card / f"{number}.jpg").write_bytes(scene(3600 * number, (colour, LEFT)))
    rows = [f"{number}.jpg,{colour} deer" for number, colour in enumerate(colours[:6])]
    (tmp_path / "labels.csv").write_text("\n".join(["file,species", *rows]))
    without_torch("label", "--from", tmp_path / "labels.csv")
    assert "trainer" not in without_torch("watch", card, "--once").stderr
    last = without_torch("export").stdout.splitlines()[-2:]
    assert ["red deer" in last[0], "yellow deer" in last[1]] == [True, True]
    assert "head alone" in without_torch("adapt").stdout
    assert "head alone" in without_torch("doctor").stdout
    assert "needs PyTorch" in without_torch("init", "--detector", "default", check=False).stderr
    assert "needs PyTorch" in without_torch("demo", check=False).stderr


@pytest.mark.slow
def test_it_starts_from_an_adapted_release(without_torch, make_site, mobilenet_state, server):
    other = make_site(mobilenet_state)
    other.teach(1, 12)
    Trainer(other.station).catch_up(judge_now=True)
    with other.store.transaction():
        other.store.models.decide(
            "promoted", other.store.models.latest_candidate().id, "By a test."
        )
    server.enrol(other, "north")
    server.publish("north")
    without_torch("sync", "--server", server.url, "--token", add_station(server.fleet, "south"))
    status = json.loads(without_torch("status", "--json").stdout)
    assert (status["model"]["origin"], len(status["fleet_species"])) == ("north", 3)
