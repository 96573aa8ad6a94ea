import numpy as np
import pytest

from benchmarks.streams import draw_batch


def test_a_batch_is_new_labels_and_a_class_balanced_replay():
    targets, random = np.array([0] * 990 + [1] * 10), np.random.default_rng(0)
    batches = np.array([draw_batch(random, targets, [3, 4]) for _ in range(100)])
    assert batches.shape == (100, 32)
    assert set(batches[:, :12].flat) == {3, 4}
    assert targets[batches[:, 12:]].mean() == pytest.approx(0.5, abs=0.04)
