import pytest

from edge_agoe.errors import Refusal
from edge_agoe.station import replay as protocol
from edge_agoe.station.dataset import Dataset, read_dataset
from edge_agoe.station.replay import into_rounds, measure, replay
from edge_agoe.station.settings import Settings
from tests.site import INPUT_SIZE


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


def test_a_folder_too_small_to_score_is_refused(scenes):
    labels = dict(list(read_dataset(scenes).labels.items())[:16])
    with pytest.raises(Refusal, match="none to score"):
        replay(Dataset(scenes, labels, in_class_folders=False), Settings())


def test_error_and_macro_f1():
    result = measure([{"a"}, {"a"}, {"a"}, {"b"}], ["a", "a", "b", "b"])
    assert (result.error, result.macro_f1) == pytest.approx((25, 100 * (4 / 5 + 2 / 3) / 2))
