import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import safetensors.torch

from edge_agoe.labelling.dataset import read_dataset
from tests.site import picture, run


def test_help_imports_neither_torch_nor_onnx_runtime():
    command = [sys.executable, "-X", "importtime", "-m", "edge_agoe", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "torch" not in done.stderr
    assert "onnxruntime" not in done.stderr


def test_labelling_a_file_and_status_load_no_model(site):
    site.put("a.jpg", picture(1))
    site.ingest()
    for arguments in (["label", "a.jpg", "--as", "fox"], ["status"]):
        done = site.run(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert "sqlite3" in done.stderr
        assert not re.search("onnxruntime|numpy|PIL", done.stderr)


def test_labels_are_exported_even_when_no_model_can_run(site):
    site.put("a.jpg", picture(1))
    site.ingest()
    site.label("a.jpg", "fox")
    for path in list(site.state.rglob("*.onnx")):
        path.unlink()
    assert "No earlier model is whole" in site.run("export", check=False).stderr
    assert ",fox," in site.run("export", "--labels-only").stdout


def test_a_command_without_a_station_names_the_remedy(tmp_path):
    done = run("status", "--state", tmp_path / "none", check=False)
    assert done.stderr == f"Error: No station in {tmp_path / 'none'}. Run `edge-agoe init`.\n"
    assert not (tmp_path / "none").exists()


@pytest.mark.slow
def test_with_no_hub_and_no_weights_it_stops_and_names_the_flag(tmp_path):
    done = run("watch", tmp_path, "--once", "--state", tmp_path / "state", check=False)
    assert done.stderr.count("Error") == 1
    assert "--weights" in done.stderr
    assert "No station" in run("status", "--state", tmp_path / "state", check=False).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["label", "a.jpg"], "--as"),
        (["label", "a.jpg", "--as", "unknown"], "not a species"),
        (["label", "--from", "missing.csv"], "missing.csv: No such file"),
        (["label", "--undo", "--history"], "Choose one"),
        (["watch", "missing", "--once"], "not a folder"),
        (["watch", ".", "--provider", "gpu"], "--provider must be 'auto'"),
        (["export", "--output", "missing/out.csv"], "No such file"),
        (["init", "--dataset", "."], "no labelled images"),
    ],
)
def test_a_mistake_gets_one_message(site, arguments, message):
    done = site.run(*arguments, check=False, cwd=site.inbox)
    assert message in done.stderr
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)


@pytest.mark.slow
def test_init_learns_from_class_folders(site, scenes):
    for path, (species,) in list(read_dataset(scenes).labels.items())[:32]:
        site.put(f"{species.upper()}/{path.name}", path.read_bytes())
    site.run("init", "--dataset", site.inbox)
    status = site.status()
    assert (status["labelled"], status["events"], status["rounds"]) == (32, 8, 2)
    assert all(row["best_guess"] == row["label"] for row in site.export())
    assert len(json.loads(site.run("models", "list", "--json").stdout)) == 2


@pytest.mark.slow
def test_init_never_replaces_a_station(site, weights):
    tensors = safetensors.torch.load_file(weights)
    tensors["conv_stem.weight"] += 1
    safetensors.torch.save_file(tensors, site.folder / "other")
    assert "already" in site.run("init", "--weights", weights).stdout
    refused = site.run("init", "--weights", site.folder / "other", check=False)
    assert "other weights" in refused.stderr


def test_labels_and_undo_reach_the_export_with_no_daemon(site):
    site.put("a.jpg", picture(1))
    site.put("b.jpg", picture(2))
    site.ingest()
    site.run("label", "a.jpg", "--as", "Red Fox")
    site.run("label", site.inbox / "b.jpg", "--as", "deer")
    assert [row["best_guess"] for row in site.export()] == ["red fox", "deer"]
    site.run("label", "--undo")
    assert [(row["prediction"], row["label"]) for row in site.export()] == [
        ("unknown", "red fox"),
        ("unknown", ""),
    ]
    assert "(undone)" in site.run("label", "--history").stdout.splitlines()[1]


def test_odd_names_stay_text_and_an_export_labels_another_station(make_site):
    site, other = make_site(), make_site()
    names = ["=1+1.jpg", os.fsdecode(b"caf\xe9.jpg"), '象, "x".jpg']
    for name in names:
        site.put(name, picture(os.fsencode(name)))
    shutil.copytree(site.inbox, other.inbox, dirs_exist_ok=True)
    site.ingest()
    other.ingest()
    site.run("label", *names, "--as", "=cmd()", "--as", "fox")
    rows = site.export()
    assert [row["file"] for row in rows] == ["'=1+1.jpg", r"caf\xe9.jpg", '象, "x".jpg']
    assert {row["label"] for row in rows} == {"'=cmd(); fox"}
    site.run("export", "--output", site.folder / "out.csv")
    other.run("label", "--from", site.folder / "out.csv")
    assert other.labels() == site.labels()


def test_prompts_label_events_and_frames_and_undo(site):
    for number, seconds in enumerate([0, 1, 1000, 1001, 2000, 3000, 4000]):
        site.put(f"{number}.jpg", picture(number, seconds))
    site.ingest()
    (site.inbox / "0.jpg").unlink()
    answers = ["yeti", "u", "bobcat", "f", "", "blank", "s", "bobcta", "y"]
    done = site.run("label", "--in-order", input="\n".join(answers) + "\n")
    assert list(site.labels().values()) == [*["bobcat"] * 3, "empty", None, "bobcat", None]
    assert done.stdout == "Labelled 5 image(s).\n"
    assert str(site.inbox / "1.jpg") in done.stderr
    assert str(site.inbox / "0.jpg") not in done.stderr


def test_prompts_take_the_queues_order_and_say_why(site):
    site.teach(1, 9)
    site.put_scenes(10, 16)
    site.ingest()
    done = site.run("label", input="yellow bird\nq\n")
    assert "unlike anything labelled" in done.stderr
    assert [file for file, label in site.labels().items() if label == "yellow bird"] == [
        f"{number:03}.jpg" for number in range(60, 64)
    ]


@pytest.mark.slow
def test_replay_reports_the_station_beside_its_baselines(scenes, weights):
    environment = os.environ | {"EDGE_AGOE_INPUT_SIZE": "64"}
    done = run("replay", scenes, "--weights", weights, "--json", env=environment)
    report = json.loads(done.stdout)
    assert (report["rounds"], report["frames"], report["exports"]) == (10, 128, 2)
    assert report["floor"] <= report["station"]["error"] < report["fix"]["error"]
    assert report["floor"] <= report["frozen_ridge"]["error"] < report["fix"]["error"]


def test_an_error_names_its_real_cause(site, tmp_path):
    (tmp_path / "restoring").mkdir()
    assert "restore` again" in run("status", "--state", tmp_path, check=False).stderr
    late = site.run("deployments", "add", "A", "--start", "9999-01-01", check=False)
    assert "year 9999" in late.stderr
    # No file can be made beside this one, whoever asks.
    unwritable = site.run("export", "--output", "/proc/version", check=False)
    assert unwritable.stderr.startswith("Error: /proc: ")
