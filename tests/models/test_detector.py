import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.models import detector_files
from edge_agoe.models.architectures.yolox import _without_slicing
from edge_agoe.models.conversion import export
from edge_agoe.models.detector_files import read_detector
from edge_agoe.models.onnx_detector import OnnxDetector
from edge_agoe.records.boxes import Box
from firmware_scripts import detector as bundled
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, scene


@pytest.mark.parametrize("layout", ["v5", "v8", "v10", "rtdetr", "rtdetr-7"])
@pytest.mark.parametrize("size", [(256, 192), (320, 120), (200, 260)])
def test_each_layout_gives_boxes_in_shares_of_the_frame(layout, size):
    frame = scene(0, ("red", LEFT), (PERSON, RIGHT), size=size)
    animal, person = OnnxDetector(detector_file(layout)).detect(frame)
    assert (animal.kind, person.kind, animal.box.score) == ("animal", "human", 0.9)
    assert animal.box.overlap(Box(*LEFT)) > 0.85 < person.box.overlap(Box(*RIGHT))
    assert OnnxDetector(detector_file(layout)).detect(scene(0, size=size)) == []


def test_the_files_own_names_say_which_class_is_which():
    detector = OnnxDetector(detector_file(names="{0: 'vehicle', 1: 'animal', 2: 'person'}"))
    assert [each.kind for each in detector.detect(scene(0, ("red", LEFT)))] == ["vehicle"]


@pytest.mark.parametrize("layout", ["v5", "v8", "v10", "rtdetr"])
@pytest.mark.parametrize("factor", [float("nan"), float("inf"), 1.5])
def test_a_gpu_that_gets_the_scores_right_and_the_boxes_wrong_disagrees(layout, factor):
    detector = OnnxDetector(detector_file(layout))
    pixels, _ = detector._letterbox(scene(0, ("red", LEFT), ("red", RIGHT)))
    (right,) = detector._network.run([pixels])
    wrong = right.copy()
    (wrong.T if layout == "v8" else wrong)[:, :4] *= factor
    assert detector._distance(right, right) == 0
    with np.errstate(invalid="ignore"):
        assert not detector._distance(wrong, right) <= 0.05


def saved(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def with_output(*shape, value=0.0):
    class Constant(torch.nn.Module):
        def forward(self, pixels):
            return pixels.sum() * torch.zeros(shape) + torch.tensor(value)

    return export(Constant(), (1, 3, 32, 32), "output")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not a whole ONNX"),
        (lambda: b"<html>Not found</html>", "not a whole ONNX"),
        (lambda: detector_file()[:500], "not a whole ONNX"),
        (lambda: with_output(1, 84, 8400), r"\[1, 84, 8400\], which is no known layout"),
        (lambda: with_output(1, 25200, 6), "no known layout"),
        (lambda: with_output(1, 7, 8400, value=-3.0), "scores from 0 to 1"),
        (lambda: with_output(1, 7, 8400, value=float("nan")), "scores from 0 to 1"),
        (lambda: with_output(1, 300, 6, value=[1, 1, 9, 9, 0.5, 17]), "other classes"),
        (lambda: with_output(1, 1000), "no known layout"),
        (lambda: export(torch.nn.ReLU(), (1, 32, 32, 3), "output"), "Its input has the shape"),
        (lambda: export(torch.nn.ReLU(), (1, 3, 9000, 9), "output"), "the limit is 2048"),
        (lambda: detector_file(names="{0: 'cat', 1: 'dog', 2: 'cow'}"), "cat, dog, cow"),
        (lambda: saved({"model": {"stem": torch.ones(1)}}), "not a YOLOX checkpoint"),
        (lambda: saved({"model": torch.nn.ReLU()}), "to ONNX first"),
        (lambda: saved(torch.ones(900))[:-99], "cut short"),
        (lambda: saved(torch.ones(900)).replace(b"\x80?", b"\x81?", 1), "checksum"),
    ],
    ids=range(16),
)
def test_a_file_that_is_no_detector_is_refused_with_the_cause(tmp_path, make, cause):
    (tmp_path / "file").write_bytes(make())
    with pytest.raises(Refusal, match=f"file cannot be the detector.*{cause}"):
        read_detector(tmp_path / "file")


@given(st.integers(0, 3000), st.binary(min_size=1, max_size=3))
def test_a_damaged_file_is_refused_or_has_run(place, junk):
    whole = detector_file()
    try:
        detector = OnnxDetector(whole[:place] + junk + whole[place + len(junk) :])
    except Refusal:
        return
    assert 0 < detector.side <= 2048


def test_a_bundle_gets_the_same_wheel():
    assert bundled.WHEEL_URL == detector_files.WHEEL_URL
    assert bundled.WHEEL_SHA256 == detector_files.WHEEL_SHA256


def test_the_stem_gives_what_yolox_gets_by_slicing_the_image():
    torch.manual_seed(0)
    weight, pixels = torch.randn(4, 12, 3, 3), torch.rand(1, 3, 8, 12)
    slices = [pixels[..., y::2, x::2] for x in (0, 1) for y in (0, 1)]
    torch.testing.assert_close(
        torch.conv2d(pixels, _without_slicing(weight), stride=2, padding=2),
        torch.conv2d(torch.cat(slices, 1), weight, padding=1),
    )
