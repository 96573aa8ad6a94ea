import json
from functools import partial

import pytest
from PIL import Image

from edge_agoe.errors import Refusal
from edge_agoe.labelling.dataset import Dataset, read_dataset
from edge_agoe.models.onnx_detector import OnnxDetector
from edge_agoe.replay import protocol
from edge_agoe.replay.budget import Choice, LabelBudget
from edge_agoe.replay.protocol import into_rounds, replay
from edge_agoe.station.settings import Settings
from tests.detectors import LEFT, detector_file, scene
from tests.site import INPUT_SIZE, picture
from tests.teachers import teacher_file


def test_the_trail_camera_makes_the_rounds_of_its_protocol(data):
    rounds = into_rounds(list(read_dataset(data / "trail").labels), 60, shuffle_undated=False)
    assert len(rounds) == 62
    assert sum(map(len, rounds[: protocol.OFFLINE_ROUNDS])) == 312
    assert sum(map(len, rounds)) == 1776


def test_rounds_follow_capture_time_and_not_the_sheet(scenes):
    paths = list(read_dataset(scenes).labels)
    rounds = into_rounds(paths[::-1], 60, shuffle_undated=False)
    assert rounds == [paths[start : start + 16] for start in range(0, 160, 16)]


def test_no_label_is_seen_before_its_frame_is_predicted(scenes, weights):
    paths = list(read_dataset(scenes).labels)[:48]
    labels = {path: frozenset([f"species {place // 8}"]) for place, path in enumerate(paths)}
    settings = Settings(weights=str(weights), input_size=INPUT_SIZE)
    report = replay(Dataset(scenes, labels, in_class_folders=False), settings)
    assert (report.offline_frames, report.frames, report.floor) == (16, 32, 100)
    assert report.station.error == report.frozen_ridge.error == report.fix.error == 100
    assert report.final.error == report.unadapted.error == 100


def test_a_folder_too_small_to_score_is_refused(scenes):
    labels = dict(list(read_dataset(scenes).labels.items())[:16])
    with pytest.raises(Refusal, match="none to score"):
        replay(Dataset(scenes, labels, in_class_folders=False), Settings())


@pytest.mark.parametrize("choice", Choice)
def test_a_share_of_the_later_events_is_labelled_whole(scenes, weights, choice):
    settings = Settings(weights=str(weights), input_size=INPUT_SIZE, round_labels=96)
    report = replay(
        read_dataset(scenes), settings, budget=LabelBudget(0.25, choice), cold_start=False
    )
    assert (report.events, report.labelled_events, report.labelled_frames) == (32, 8, 32)
    assert report.frames == 128


def test_with_no_share_the_station_never_learns_a_late_species(scenes, weights):
    settings = Settings(weights=str(weights), input_size=INPUT_SIZE, round_labels=96)
    report = replay(read_dataset(scenes), settings, budget=LabelBudget(0), cold_start=False)
    assert report.labelled_frames == 0
    assert report.station.error >= report.floor == 100 * 28 / 128


@pytest.mark.parametrize("share", [-0.1, 20, float("nan")])
def test_a_share_outside_0_to_1_is_refused(share):
    with pytest.raises(Refusal, match="--label-share must be from 0 to 1"):
        LabelBudget(share)


def test_thumbnails_keep_the_size_that_the_weights_were_trained_at(scenes, tmp_path):
    assert read_dataset(scenes).input_size() == 224
    for species in ("fox", "deer"):
        (tmp_path / species).mkdir()
        (tmp_path / species / "1.jpg").write_bytes(picture(species, size=(640, 480)))
    assert read_dataset(tmp_path).input_size() == 0


def replay_trail(data, frames, **settings):
    labels = dict(sorted(read_dataset(data / "trail").labels.items())[:frames])
    weights = str(data / "weights/mobilenet_v2.safetensors")
    dataset = Dataset(data / "trail", labels, in_class_folders=False)
    return replay(dataset, Settings(weights=weights, **settings), cold_start=False)


def test_accuracy_on_real_frames_has_a_floor(data):
    report = replay_trail(data, 420, input_size=160, round_labels=96)
    assert report.station.error < 43
    assert report.station.error < report.fix.error - 15


@pytest.mark.slow
def test_accuracy_on_a_whole_season_has_a_floor(data):
    report = replay_trail(data, None)
    assert report.station.error < min(18, report.frozen_ridge.error)


def test_with_a_detector_it_reports_the_first_day_and_a_cache_changes_nothing(
    weights, tmp_path, monkeypatch
):
    rows, images, notes, card = ["file,species"], [], [], tmp_path / "card"
    card.mkdir()
    for number in range(40):
        colour, name = ("red", "yellow", "grey", None)[number % 4], f"{number}.jpg"
        (card / name).write_bytes(scene(100 * number, *[(colour, LEFT)] * bool(colour)))
        rows.append(f"{name},{colour or 'empty'}")
        images.append({"id": name, "file_name": name, "width": 1, "height": 1})
        notes += [{"image_id": name, "category_id": 1, "bbox": LEFT}] * bool(colour)
    (card / "labels.csv").write_text("\n".join(rows))
    coco = {"images": images, "annotations": notes, "categories": [{"id": 1, "name": "animal"}]}
    (card / "boxes.json").write_text(json.dumps(coco))
    (tmp_path / "md.onnx").write_bytes(detector_file())
    given = {"weights": str(weights), "detector": str(tmp_path / "md.onnx"), "round_labels": 96}
    play = partial(replay, read_dataset(card), Settings(**given, input_size=INPUT_SIZE))
    report = play(cache=tmp_path / "cache", picture=tmp_path / "sheet.jpg")
    day = report.first_day  # the detector is blind to grey
    assert day.animal_events_kept == day.top_box == day.exact_count == pytest.approx(200 / 3)
    assert (day.empty_frames_dropped, report.detector) == (100, "md.onnx")
    assert Image.open(tmp_path / "sheet.jpg").size == (1280, 720)
    next(tmp_path.glob("cache/*/frames/*")).write_bytes(b"damaged")
    monkeypatch.delattr(OnnxDetector, "detect")
    assert play(cache=tmp_path / "cache") == report


@pytest.mark.slow
def test_it_reports_what_the_teacher_the_rounds_and_each_answer_bought(scenes, poor, tmp_path):
    (tmp_path / "colours.onnx").write_bytes(teacher_file())
    models = {"weights": poor.parent / "poor.safetensors", "teacher": tmp_path / "colours.onnx"}
    report = replay(
        read_dataset(scenes), Settings(**models, input_size=INPUT_SIZE, export_rounds=3)
    )
    assert report.promotions
    assert report.final.error < report.station.error < report.unadapted.error
    first, *_, last = report.learning_curve
    assert (first.answers, last.answers, last.labelled_events) == (2, 27, 27)
    assert first.labelled_events > 2
    assert last.error < first.error


def test_the_survey_is_measured_on_samples_that_leave_no_label_behind(scenes, weights):
    settings = Settings(weights=str(weights), input_size=INPUT_SIZE, round_labels=96)
    survey = replay(read_dataset(scenes), settings, cold_start=False, draws=21).survey
    assert [(each.labelled_events, each.trials) for each in survey.by_labels] == [
        (size, 2) for size in (8, 13, 16, 32)
    ]
    assert survey.by_labels[0].named == 0 < survey.by_labels[-1].named
    assert survey.intervals_holding > 90
