import json
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.formats.head_file import pack_head, unpack_head, unpack_remote_head
from edge_agoe.online.sketch import Sketch
from edge_agoe.online.views import FRAME_WEIGHT

FEATURES = np.random.default_rng(0).random((90, 200)) / 8 + np.eye(3, 200)[np.arange(90) % 3]
SKETCH = Sketch.of(FEATURES, ["élan", "empty", "fox"] * 30)
PACKED = pack_head(SKETCH)


def altered(header=None, **tensors):
    found = safetensors.numpy.load(PACKED)
    text = json.dumps(json.loads(found["header"].tobytes()) | (header or {}))
    return safetensors.numpy.save(found | tensors | {"header": np.frombuffer(text.encode(), "u1")})


def test_rounding_barely_moves_the_head_and_a_second_time_not_at_all():
    again = unpack_remote_head(PACKED, 200)
    assert again.counts == SKETCH.counts
    assert again.head().logits(FEATURES) == pytest.approx(SKETCH.head().logits(FEATURES), abs=0.3)
    assert pack_head(again) == PACKED


def test_a_head_with_crops_holds_the_head_of_the_frames_alone_for_older_readers():
    names, crops = ["élan", "empty", "fox"] * 30, np.random.default_rng(1).normal(size=(90, 200))
    both = np.hstack([FRAME_WEIGHT * FEATURES, crops * FEATURES.std()])
    packed = pack_head(sketch := Sketch.of(both, names, views=2))
    again = unpack_remote_head(packed, 200)
    assert again.head().logits(both) == pytest.approx(sketch.head().logits(both), abs=0.3)
    tensors = safetensors.numpy.load(packed)
    del tensors["crop_features"]
    older = unpack_head(safetensors.numpy.save(tensors)).head()
    assert older.logits(FEATURES) == pytest.approx(SKETCH.head().logits(FEATURES), abs=0.5)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (altered({"format": 3}), "Upgrade"),
        (altered({"species": ["a", "b", "c"]}), "not a head"),
        (altered({"species": {"a": 1, "b": 1}}), "do not fit"),
        (altered({"species": {"a": 1, "b": 1, "c": 0}}), "do not fit"),
        (altered({"species": {"a": 1, "b": 1, "unknown": 1}}), "not a species"),
        (altered({"species": {"a": 1, "b": 1, "\x1b[2J": 1}}), "not text"),
        (altered(scales=np.full(32, np.nan, "f4")), "not finite"),
        (altered(outputs=np.full((32, 3), 1e30, "f4")), "not finite"),
        (altered(scales=np.ones((32, 1), "f4")), "not a head"),
        (altered(features=np.ones((32, 199), "i1")), "199 features"),
        (altered(crop_features=np.ones((32, 199), "i1")), "do not fit"),
    ],
    ids=range(11),
)
def test_a_head_that_could_harm_a_fit_is_refused(data, words):
    with pytest.raises(Refusal, match=words):
        unpack_remote_head(data, 200)


@given(st.integers(0, 800), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_refused_or_still_gives_a_finite_head(place, junk):
    with suppress(Refusal):
        sketch = unpack_head(PACKED[:place] + junk + PACKED[place + len(junk) :])
        assert np.isfinite(sketch.head().weight).all()
