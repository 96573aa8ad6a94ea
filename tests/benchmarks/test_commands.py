"""The tiny version of each experiment."""

import os
import shutil

import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from benchmarks.__main__ import app
from benchmarks.ablation import VARIANTS
from benchmarks.comparison import CONTENDERS
from benchmarks.data import read_pictures
from benchmarks.device import yolov5
from benchmarks.label_shift.experiment import BASELINES
from edge_agoe.errors import Refusal
from edge_agoe.replay.scenes import write_scenes
from tests.detectors import detector_file
from tests.site import picture
from tests.teachers import teacher_file


def rows_of(folder, weights, *command):
    start = ["--weights", weights] if weights else []
    arguments = [*command, *start, "--output", folder, "--tiny"]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    (text,), (plot,) = folder.glob("*.md"), folder.glob("*.png")
    assert text.read_text(encoding="utf-8") == done.stdout
    with Image.open(plot) as image:
        assert len(image.getcolors(2**24)) > 10
    lines = [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("|")]
    rows = (line for line in lines if line[0] not in ("", "---") and line is not lines[0])
    return {name: [float(cell) for cell in cells if cell] for name, *cells in rows}


@pytest.mark.parametrize(
    ("command", "names", "columns"),
    [("contenders", CONTENDERS, 4), ("ablation", VARIANTS, 1), ("lasu", [*BASELINES, "LASU"], 4)],
)
@pytest.mark.slow
def test_any_folder_of_classes_gives_a_whole_table(
    tmp_path, weights, class_folders, command, names, columns
):
    rows = rows_of(tmp_path, weights, command, class_folders)
    assert list(rows) == list(names)
    assert all(len(row) == columns and 0 <= min(row) <= max(row) <= 100 for row in rows.values())


def test_on_a_camera_the_leads_are_weighed_in_three_orders(tmp_path, weights, scenes):
    rows = rows_of(tmp_path, weights, "leads", scenes)
    forward, without_labels, *_ = rows["and with LASU"]
    assert len(rows["and with LASU"]) == 6
    assert 0 < forward < 50
    assert without_labels < 50


def test_some_contenders_can_be_run_alone_on_a_camera(tmp_path, weights, scenes):
    rows = rows_of(tmp_path, weights, "contenders", scenes, "--only", "FIX", "--only", "Head alone")
    assert list(rows) == ["FIX", "Head alone"]
    assert rows["Head alone"] < rows["FIX"]


@pytest.mark.slow
def test_each_piece_of_detection_is_weighed(tmp_path, weights):
    write_scenes(tmp_path / "scenes", 16)
    (tmp_path / "md.onnx").write_bytes(detector_file(score=0.001))
    command = "detection", tmp_path / "scenes", "--detector", tmp_path / "md.onnx"
    rows = rows_of(tmp_path, weights, *command)
    assert len(rows) == 8
    assert rows["The detector alone"][0] == 0 < rows["and motion proposes a box"][0]


@pytest.mark.slow
def test_each_part_of_learning_is_weighed(tmp_path, weights, scenes):
    (tmp_path / "colours.onnx").write_bytes(teacher_file())
    command = "learning", scenes, "--detector", "none", "--teacher", tmp_path / "colours.onnx"
    rows = rows_of(tmp_path, weights, *command)
    assert {
        "By doubt alone",
        "and groups",
        "The page",
        "No better",
        "No rounds",
        "OGD",
    } < rows.keys()
    assert rows["OGD"][1] < rows["AGOE"][1] < rows["Adam"][1], "the peak of the tensors"


@pytest.mark.slow
def test_growth_gives_ratios(tmp_path, weights):
    rows = rows_of(tmp_path, weights, "growth")
    assert rows["160"][3] == pytest.approx(rows["160"][1] / rows["16"][1], abs=0.01)


@pytest.mark.slow
def test_a_model_crosses_a_broken_link_in_little_more_than_its_bytes(
    tmp_path, mobilenet_weights, scenes
):
    rows = rows_of(tmp_path, mobilenet_weights, "link", scenes)
    ratios = [row[2] for name, row in rows.items() if "cut" in name or "killed" in name]
    assert len(ratios) == 3
    assert 1 < min(ratios) <= max(ratios) <= 1.2
    assert rows["An adapted backbone and its head"][3] <= 0.5


@pytest.mark.slow
def test_two_replicas_on_postgresql_lose_no_model(tmp_path, services):
    rows = rows_of(tmp_path, None, "load")
    assert (rows["Stations"], rows["Models lost"]) == ([6], [0])


@pytest.mark.slow
def test_a_warm_station_beats_a_cold_one(tmp_path, weights, scenes):
    sites = shutil.copytree(scenes, tmp_path / "sites")
    for number, path in enumerate(sorted(sites.glob("*.JPG"))):
        os.renames(path, sites / f"site {number // 4 % 3}" / path.name)
    rows = rows_of(tmp_path, weights, "warm", sites, "--detector", "none", "--teacher", "none")
    assert rows["What serves after the rounds"][0] < rows["No release"][0]


@pytest.mark.slow
def test_the_fleets_tables_are_its_stations(tmp_path, weights, scenes):
    rows = rows_of(tmp_path, weights, "survey", scenes, "--detector", "none", "--teacher", "none")
    assert (rows["Events"], rows["Bytes with no change"]) == ([40], [0])
    assert [count for name, (count,) in rows.items() if "differ" in name] == [0] * 10


@pytest.mark.slow
def test_the_species_page_and_a_history_are_timed_on_both_databases(tmp_path, services):
    assert [len(row) for row in rows_of(tmp_path, None, "tables").values()] == [3] * 6


@pytest.mark.slow
def test_every_contender_reads_dated_texts(tmp_path, text_encoder):
    lines = [f"2020-01-{1 + n % 28:02},{'ab'[n % 2]} c d c,{n % 2}" for n in range(40)]
    (tmp_path / "texts.csv").write_text("\n".join(["date,text,label", *lines]))
    rows = rows_of(tmp_path, None, "text", tmp_path / "texts.csv", "--encoder", text_encoder)
    assert rows.keys() == CONTENDERS.keys()


@pytest.mark.slow
def test_a_text_encoder_in_two_parts_gives_the_whole_ones_output(text_encoder):
    from transformers import AutoModel, AutoTokenizer

    from benchmarks.text_encoder import TextEncoder, Trunk

    trunk, tokens = Trunk(text_encoder), AutoTokenizer.from_pretrained(text_encoder)
    whole = AutoModel.from_pretrained(text_encoder)(**tokens(["a d b"], return_tensors="pt"))
    expected = torch.nn.functional.normalize(whole.last_hidden_state[:, 0])
    torch.testing.assert_close(TextEncoder(trunk.last_layer).tail(trunk.maps(["a d b"])), expected)


@pytest.mark.slow
def test_speed_gives_ratios_within_one_run(tmp_path, weights, scenes):
    parts = [f"--only={part}" for part in ("ingest", "daemon", "optimizer", "seasons")]
    parts.append("--only=settling")
    rows = rows_of(tmp_path, weights, "speed", scenes, *parts)
    rows = {name: row[0] for name, row in rows.items()}
    once, loop = "watch --once with no labels", "Pillow and torch in a loop, images/s"
    ratio = rows[f"{once}, images/s"] / rows[loop]
    assert rows[f"{once}, times the torch loop"] == pytest.approx(ratio, abs=0.01)
    assert rows["Settling 100 images on busy cores, CPU s"] > 0
    assert rows["AGOE's state over its parameters"] == 1.25
    assert rows["AGOE over SGD on the whole MobileNetV2, peak memory"] > 1
    assert rows["The trainer's peak, with the candidate and the gate, MiB"] > 0


@pytest.mark.parametrize(
    ("network", "millions"), [(yolov5.small, 7.0), (yolov5.extra_large, 140.0)]
)
def test_the_peers_networks_have_their_published_sizes(network, millions):
    with torch.device("meta"):
        assert round(sum(each.numel() for each in network().parameters()) / 1e6, 1) == millions


@pytest.mark.slow
def test_the_page_is_timed_with_people_shown_and_hidden(tmp_path, weights):
    rows = rows_of(tmp_path, weights, "page")
    assert all(len(row) == 4 and 0 < row[0] <= row[1] for row in rows.values())


@pytest.mark.slow
def test_int8_is_put_to_the_gate(tmp_path, weights, scenes):
    rows = rows_of(tmp_path, weights, "int8", scenes)
    assert rows["float32"][1] == 0 < rows["INT8"][1]


@pytest.mark.slow
def test_a_soak_is_measured_card_by_card(tmp_path, weights):
    rows = rows_of(tmp_path, weights, "soak")
    assert all(len(row) == 2 and min(row) > 0 for row in rows.values())


@pytest.mark.slow
def test_wrong_labels_are_scored_beside_ridge_on_the_same_frames(tmp_path, weights, scenes):
    rows = rows_of(tmp_path, weights, "mistakes", scenes, "--only", "tenth")
    assert rows["A tenth wrong: the station"][1] == rows["A tenth wrong: frozen + ridge"][1] == 128


def test_a_folder_without_classes_is_refused(tmp_path):
    with pytest.raises(Refusal, match="0 images of 0 classes"):
        read_pictures(tmp_path, 100)


def test_cards_are_dealt_out_and_none_is_assigned_unasked(tmp_path, weights):
    rows = ["file,species"]
    for camera, ground in enumerate(["ridge", "ridge", "ford", "marsh"]):
        (tmp_path / f"survey/{camera}").mkdir(parents=True)
        for n in range(4):
            (tmp_path / f"survey/{camera}/{n}.jpg").write_bytes(
                picture(f"{camera}{n}", n, scene=ground)
            )
            rows.append(f"{camera}/{n}.jpg,fox")
    (tmp_path / "survey/labels.csv").write_text("\n".join(rows))
    assert rows_of(tmp_path, weights, "scenes", tmp_path / "survey") == {
        "survey": [2, 2, 0, 0, 0],
        "survey, a new camera": [2, 0, 1, 1, 0],
    }


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("EDGE_AGOE_TEST_HUB"), reason="It downloads the defaults")
def test_final_answers_are_timed_beside_a_release_and_the_peers(tmp_path, scenes):
    rows = rows_of(tmp_path, None, "final", scenes)
    assert rows["With no list, times Release 351ea78"][1] == 3
    assert all(row[0] > 0 for row in rows.values())
