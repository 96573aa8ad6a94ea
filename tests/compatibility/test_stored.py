"""The present code opens, whole, what each released version stored, and carries on from it."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import safetensors.numpy

from edge_agoe.server import access
from tests.detectors import detector_file
from tests.site import picture, run

# These describe where and how the station is stored, and not what it knows.
INCIDENTAL = {"state", "onnx", "stored_mib", "learning_waits", "date_created"}
# Nothing is meant to leave these tables or change in them, in any migration.
HISTORY = "changes", "labels", "waiting", "rounds", "decisions", "copies", "embeddings", "alerts"


def output(state, *arguments):
    return run(*arguments, "--state", state).stdout


def as_json(state, *arguments):
    return json.loads(output(state, *arguments, "--json"))


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def by_file(state):
    return {row["file"]: row for row in rows(output(state, "export"))}


def restricted(new, old):
    """A later version may add keys and columns."""
    if isinstance(old, dict):
        return {k: old[k] if k in INCIDENTAL else restricted(new[k], old[k]) for k in old}
    if isinstance(old, list) and len(old) == len(new):
        return [restricted(*pair) for pair in zip(new, old, strict=True)]
    return new


def assert_whole(state, told):
    now = {
        "status": as_json(state, "status"),
        "csv": rows(output(state, "export")),
        "coco": json.loads(output(state, "export", "--format", "coco")),
        "models": as_json(state, "models", "list"),
        "cameras": as_json(state, "camera", "list"),
    }
    # The prior is an estimate, which labels now correct.
    prior = pytest.approx(told["status"]["prior"], abs=0.03)
    assert {name: now["status"]["prior"][name] for name in told["status"]["prior"]} == prior
    now["status"]["prior"] = told["status"]["prior"]
    then = told | {"csv": rows(told["csv"])}
    assert restricted(now, then) == then


def tables(state):
    with closing(sqlite3.connect(state / "station.db")) as database:
        database.row_factory = sqlite3.Row
        return {t: list(map(dict, database.execute(f"select * from {t}"))) for t in HISTORY}


def checkpoint(state):
    (path,) = state.glob("checkpoints/*.safetensors")
    tensors = safetensors.numpy.load_file(path)
    return json.loads(tensors.pop("header").tobytes())["param_groups"][0]["step"], tensors


def test_the_old_station_has_some_of_everything(released):
    status = released.told["ridge"]["status"]
    counts = "failed", "waiting_labels", "waiting_alerts", "evicted", "rounds"
    assert all(status[name] for name in counts)
    assert "promoted" in [each["outcome"] for each in released.told["ridge"]["models"]]
    assert released.told["ridge"]["cameras"][0]["clock_shift"] == -3600
    assert released.told["valley"]["status"]["fleet_species"]


@pytest.mark.parametrize("name", ["ridge", "valley"])
def test_a_station_opens_whole(released, name):
    state = released.folder / name
    before = tables(state)
    assert_whole(state, released.told[name])
    assert restricted(tables(state), before) == before


def test_a_backup_restores_whole(released, tmp_path):
    output(tmp_path / "restored", "restore", released.folder / "backup")
    assert_whole(tmp_path / "restored", released.told["ridge"])
    for name in ("config.toml", "link.json", "alerts.json", "review.token"):
        assert (tmp_path / "restored" / name).read_text() == (
            released.folder / "ridge" / name
        ).read_text()


@pytest.mark.slow
def test_what_was_set_or_waiting_still_applies(released, tmp_path):
    state, inbox = released.folder / "ridge", tmp_path / "inbox"
    assert "Ridge survey" in output(state, "project")
    assert "Cardinalis cardinalis" in output(state, "species", "list")
    assert "json://127.0.0.1" in output(state, "alerts", "list")
    token = (state / "review.token").read_text()
    assert token in output(state, "review", "--host", "0.0.0.0", "--link-only")
    output(state, "alerts", "remove", 1)
    assert by_file(state)["003.jpg"]["label"] == "second thought"
    output(state, "label", "--undo")
    inbox.mkdir()
    (inbox / "late.jpg").write_bytes(picture("late", 10**6))
    output(state, "watch", inbox, "--once", "--no-learn")
    now = by_file(state)
    assert (now["003.jpg"]["label"], now["late.jpg"]["label"]) == ("red bird", "fox")
    assert now["late.jpg"]["first_model"] == released.told["ridge"]["status"]["model"]["id"]


def test_a_new_name_reaches_every_prediction_and_an_evicted_images_too(released):
    state, then = released.folder / "ridge", rows(released.told["ridge"]["csv"])
    output(state, "species", "rename", "red bird", "cardinal")
    was_red = {row["file"] for row in then if row["prediction"] == "red bird"}
    still_red = {file for file, row in by_file(state).items() if row["prediction"] == "red bird"}
    assert len(was_red) > 10
    assert "144.jpg" in was_red
    assert still_red == set()


@pytest.mark.slow
def test_training_goes_on_from_the_checkpoint_and_the_old_model_can_be_rolled_back(released):
    state, told = released.folder / "ridge", released.told["ridge"]
    steps, before = checkpoint(state)
    output(state, "label", *(f"{number:03}.jpg" for number in range(4, 20)), "--as", "yeti")
    output(state, "adapt")
    assert as_json(state, "status")["rounds"] == told["status"]["rounds"] + 1
    more_steps, after = checkpoint(state)
    assert more_steps > steps
    masks = [name for name in before if name.startswith("owner/")]
    assert masks
    assert all((before[name] == after[name]).all() for name in masks)
    for model in (told["models"][0]["serving"], told["status"]["model"]["id"]):
        output(state, "models", "rollback", model)
        assert by_file(state)["004.jpg"]["model"] == model


@pytest.mark.slow
def test_a_servers_data_opens_whole(released, make_server, tmp_path):
    data, told = ("--data", released.folder / "server"), released.told
    listed = json.loads(run("server", "stations", "--json", *data).stdout)
    assert restricted(listed, told["stations"]) == told["stations"]
    assert access.log_in(make_server(data[1]).fleet, "office", told["password"])
    done = run("server", "download", "ridge", "--output", tmp_path / "ridge.onnx", *data)
    assert f"{told['ridge']['status']['model']['id']}, with its head" in done.stdout
    run("server", "download", "ridge", "--images", "--output", tmp_path / "images", *data)
    assert len(list(tmp_path.glob("images/*.jpg"))) == told["ridge"]["status"]["labelled"]


@pytest.mark.slow
def test_a_stick_is_read_by_the_server_and_by_a_new_station(released, scenes, tmp_path):
    stick, state = released.folder / "stick", tmp_path / "new"
    done = as_json(state, "sync", "--usb", stick, "--token", released.told["tokens"]["new"])
    assert "adopted" in done["release"]
    (tmp_path / "card").mkdir()
    shutil.copy(scenes / "004.jpg", tmp_path / "card")
    output(state, "watch", tmp_path / "card", "--once")
    assert by_file(state)["004.jpg"]["prediction"] == "green bird"
    taken = run("server", "usb", stick, "--data", released.folder / "server").stdout
    assert all(name in taken for name in ("ridge", "valley", "new"))


@pytest.mark.slow
def test_an_old_station_syncs_with_a_new_server_and_takes_a_new_stations_model(
    released, server, make_site, mobilenet_state, scenes, tmp_path
):
    def old_sync(state, name):
        link = "--server", server.url, "--token", access.add_station(server.fleet, name)
        return json.loads(released.run("sync", "--json", *link, "--state", state))

    assert old_sync(released.folder / "ridge", "ridge")["unsent_models"] == 0
    assert server.model("ridge").id == released.told["ridge"]["status"]["model"]["id"]

    new = make_site(mobilenet_state)
    new.use_detector(detector_file())  # so its head has crops, which the old station cannot read
    new.teach(1, 12)
    new.run("adapt", "--export-now")
    with new.store.transaction():
        new.store.models.decide("promoted", new.store.models.latest_candidate().id, "By a test.")
    server.enrol(new, "new")
    # Stations of both versions must agree on the starting weights, or their fleet splits in two.
    assert server.model("new").weights.base == server.model("ridge").weights.base
    server.publish("new")
    assert "adopted" in old_sync(tmp_path / "old", "old")["release"]
    assert server.model("old").weights == server.model("new").weights
    (tmp_path / "card").mkdir()
    shutil.copy(scenes / "004.jpg", tmp_path / "card")
    released.run("watch", tmp_path / "card", "--once", "--state", tmp_path / "old")
    assert (
        rows(released.run("export", "--state", tmp_path / "old"))[0]["prediction"] == "green bird"
    )


@pytest.mark.slow
def test_an_old_station_takes_a_detector_and_keeps_its_labels(released, tmp_path):
    state, then = released.folder / "ridge", rows(released.told["ridge"]["csv"])
    (tmp_path / "md.onnx").write_bytes(detector_file())
    output(state, "init", "--detector", tmp_path / "md.onnx")
    output(state, "adapt")
    now = by_file(state)
    assert as_json(state, "status")["waiting_for_boxes"] == 0
    assert (now["004.jpg"]["prediction"], now["004.jpg"]["detections"]) == ("green bird", "2")
    kept = "label", "first_prediction"
    assert [[now[r["file"]][k] for k in kept] for r in then] == [[r[k] for k in kept] for r in then]
