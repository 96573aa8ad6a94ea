"""The present code opens, whole, what each released version stored, and carries on from it."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pytest
import safetensors.numpy
from typer.testing import CliRunner

from edge_agoe.cli import app
from edge_agoe.learn.checkpoint import load_checkpoint
from edge_agoe.server import access
from edge_agoe.station.state import open_station
from tests.backbones import run_of, serve_backbone
from tests.detectors import detector_file
from tests.site import picture, run

pytestmark = pytest.mark.slow

# These describe where and how the station is stored, and not what it knows.
INCIDENTAL = {"state", "onnx", "stored_mib", "learning_waits", "date_created"}
# Nights that nobody looked at no longer count.
REVISED = {"trap_nights"}
# Nothing is meant to leave these tables or change in them, in any migration.
HISTORY = "changes", "labels", "waiting", "rounds", "decisions", "copies", "embeddings", "alerts"
OF_CAMERAS = "site", "latitude", "longitude", "images", "first_image", "last_image"


def only(commit):
    return pytest.mark.parametrize("released", [commit], indirect=True)


def output(state, *arguments):
    done = CliRunner().invoke(
        app, [*map(str, arguments), f"--state={state}"], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return done.stdout


def watch(state, *arguments):
    """In a process of its own, as it handles signals."""
    run("watch", *arguments, "--state", state)


def as_json(state, *arguments):
    return json.loads(output(state, *arguments, "--json"))


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def by_file(state):
    return {row["file"]: row for row in rows(output(state, "export", "--best-guess"))}


def differences(new, old, place=()):
    """A later version may add keys and columns."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - INCIDENTAL - REVISED:
            yield from differences(new[key], old[key], (*place, key))
    elif isinstance(old, list) and len(old) == len(new):
        for number, pair in enumerate(zip(new, old, strict=True)):
            yield from differences(*pair, (*place, number))
    elif new != old:
        yield place, old, new


def assert_whole(state, told):
    now = {
        "status": as_json(state, "status"),
        "csv": rows(output(state, "export", "--best-guess")),
        "coco": json.loads(output(state, "export", "--format", "coco", "--best-guess")),
        "models": as_json(state, "models", "list"),
        "deployments": as_json(state, "deployments", "list"),
    }
    # The prior is an estimate, which labels now correct.
    prior = pytest.approx(told["status"]["prior"], abs=0.03)
    assert {name: now["status"]["prior"][name] for name in told["status"]["prior"]} == prior
    now["status"]["prior"] = told["status"]["prior"]
    then = told | {"csv": rows(told["csv"])}
    if cameras := then.pop("camera", None):  # each became a deployment with its number
        then["deployments"] = [
            {"camera_number": each["id"]} | {key: each[key] for key in OF_CAMERAS}
            for each in cameras
        ]
    # Current predictions are made again, and must name the same species. Their calibration and
    # novelty now rest on key frames, and on events that an adapted backbone has not learned from.
    for place, old, new in differences(now, then):
        if place == ("status", "warnings"):
            assert set(old) <= set(new)
        elif place[-1] != "novel":
            assert place[-1] == "confidence", (place, old, new)
            assert float(new) == pytest.approx(float(old), abs=0.25), place


def tables(state):
    with closing(sqlite3.connect(state / "station.db")) as database:
        database.row_factory = sqlite3.Row
        return {t: list(map(dict, database.execute(f"select * from {t}"))) for t in HISTORY}


def checkpoint(state):
    (path,) = state.glob("checkpoints/*.safetensors")
    return safetensors.numpy.load_file(path)


def test_the_old_station_has_some_of_everything(released):
    status = released.told["ridge"]["status"]
    counts = "failed", "waiting_labels", "waiting_alerts", "evicted", "rounds"
    assert all(status[name] for name in counts)
    assert "promoted" in [each["outcome"] for each in released.told["ridge"]["models"]]
    assert released.told["valley"]["status"]["fleet_species"]


@only("351ea78")
def test_the_later_station_has_what_came_since(released):
    told = released.told["ridge"]
    assert all(told["status"][role] for role in ("detector", "teacher", "people_detector"))
    assert told["deployments"][1]["downtime"]
    assert [12, 9, 48, 36] in [each.get("bbox") for each in told["coco"]["annotations"]]
    then = {row["file"]: row for row in rows(told["csv"])}
    assert (then["022.jpg"]["sex"], then["022.jpg"]["tag:collar"]) == ("female", "A 12")
    assert (then["023.jpg"]["label"], then["145.jpg"]["detections"]) == ("blue jay", "2")


@only("351ea78")
def test_an_old_rename_and_an_old_edit_of_a_deployment_can_be_undone(released):
    state = released.folder / "ridge"
    for _ in range(3):  # 003.jpg's label, the sheet, and the rename
        output(state, "label", "--undo")
    assert by_file(state)["023.jpg"]["label"] == "jay"
    output(state, "deployments", "undo")
    assert as_json(state, "deployments", "list")[1]["downtime"] == []


@only("351ea78")
def test_a_station_whose_downloads_failed_awaits_them_and_no_other_does(released):
    for name, roles in (("offline", ["detector", "teacher"]), ("ridge", []), ("valley", [])):
        with open_station(released.folder / name) as station:
            assert list(station.store.models.lacking.get() or []) == roles


@pytest.mark.parametrize("name", ["ridge", "valley"])
def test_a_station_opens_whole(released, name):
    state = released.folder / name
    before = tables(state)
    for each in before["rounds"]:
        del each["random_state"]  # which now follows from the seed
    assert_whole(state, released.told[name])
    assert list(differences(tables(state), before)) == []


def test_a_backup_restores_whole(released, tmp_path):
    output(tmp_path / "restored", "restore", released.folder / "backup")
    assert_whole(tmp_path / "restored", released.told["ridge"])
    for name in ("config.toml", "link.json", "alerts.json", "review.token"):
        assert (tmp_path / "restored" / name).read_text() == (
            released.folder / "ridge" / name
        ).read_text()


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
    watch(state, inbox, "--once", "--no-learn", "--deployment", "1")
    now = by_file(state)
    assert (now["003.jpg"]["label"], now["late.jpg"]["label"]) == ("red bird", "fox")
    shown, actual = (now["late.jpg"][key] for key in ("camera_time", "captured_at"))
    assert datetime.fromisoformat(shown) - datetime.fromisoformat(actual) == timedelta(hours=1)
    assert now["late.jpg"]["first_model"] == released.told["ridge"]["status"]["model"]["id"]


def test_a_new_name_reaches_every_prediction_and_an_evicted_images_too(released):
    state, then = released.folder / "ridge", rows(released.told["ridge"]["csv"])
    output(state, "species", "rename", "red bird", "cardinal")
    was_red = {row["file"] for row in then if row["prediction"] == "red bird"}
    still_red = {file for file, row in by_file(state).items() if row["prediction"] == "red bird"}
    assert len(was_red) > 10
    assert "144.jpg" in was_red
    assert still_red == set()


def test_the_checkpoint_opens_and_training_goes_on_and_the_old_model_can_be_rolled_back(released):
    state, told = released.folder / "ridge", released.told["ridge"]
    before = checkpoint(state)
    with open_station(state) as station:
        resumed = run_of(station).state
    load_checkpoint(next(state.glob("checkpoints/*")).read_bytes(), resumed)
    for backbone in resumed.backbone, resumed.average:
        for name, values in backbone.trained().items():
            assert (values.detach().cpu().numpy() == before[f"weight/{name}"]).all()
    output(state, "label", *(f"{number:03}.jpg" for number in range(4, 20)), "--as", "yeti")
    output(state, "adapt")
    assert as_json(state, "status")["rounds"] == told["status"]["rounds"] + 1
    after = checkpoint(state)
    masks = [name for name in before if name.startswith("owner/")]
    assert masks
    assert all((before[name] == after[name]).all() for name in masks)
    for model in (told["models"][0]["serving"], told["status"]["model"]["id"]):
        output(state, "models", "rollback", model)
        assert by_file(state)["004.jpg"]["model"] == model


def test_a_servers_data_opens_whole(released, make_server, tmp_path):
    data, told = ("--data", released.folder / "server"), released.told
    listed = json.loads(run("server", "stations", "--json", *data).stdout)
    assert list(differences(listed, told["stations"])) == []
    assert access.log_in(make_server(data[1]).fleet, "office", told["password"])
    done = run("server", "download", "ridge", "--output", tmp_path / "ridge.onnx", *data)
    assert f"{told['ridge']['status']['model']['id']}, with its head" in done.stdout
    run("server", "download", "ridge", "--images", "--output", tmp_path / "images", *data)
    assert len(list(tmp_path.glob("images/*.jpg"))) == told["ridge"]["status"]["labelled"]


def test_an_old_server_takes_an_old_stations_events_once_both_are_upgraded(released, make_server):
    server, state = make_server(released.folder / "server"), released.folder / "ridge"
    link = "--server", server.url, "--token", released.told["tokens"]["ridge"]
    released.run("sync", *link, "--state", state)
    assert "It has sent no events." in {why for *_, why in server.overview().doubts}
    output(state, "sync")
    records = [server.table("camtrapr"), rows(output(state, "export", "--format", "camtrapr"))]
    ours, theirs = ([(r["Species"], r["DateTimeOriginal"]) for r in each] for each in records)
    assert ours == [each for each in theirs if each[0] != "human"] != []
    login = {"name": "office", "password": released.told["password"]}
    assert (
        "The labels of"
        in server.http.post("/login", data=login | {"next": "/release"}, follow_redirects=True).text
    )


def test_a_stick_is_read_by_the_server_and_by_a_new_station(released, scenes, tmp_path):
    stick, state = released.folder / "stick", tmp_path / "new"
    done = as_json(state, "sync", "--usb", stick, "--token", released.told["tokens"]["new"])
    assert "adopted" in done["release"]
    (tmp_path / "card").mkdir()
    shutil.copy(scenes / "004.jpg", tmp_path / "card")
    watch(state, tmp_path / "card", "--once")
    assert by_file(state)["004.jpg"]["prediction"] == "green bird"
    taken = run("server", "usb", stick, "--data", released.folder / "server").stdout
    assert all(name in taken for name in ("ridge", "valley", "new"))


@only("2fddb2c")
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
    serve_backbone(new, 0.5, "features.18.0.weight")  # with no statistics, which it would refuse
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


@only("2fddb2c")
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
