import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.online.ridge import Regression, fit_ridge, with_constant
from edge_agoe.online.sketch import RANK, Sketch, merge, merges_of_the_others

seeds = st.integers(0, 10**6)


def labelled(seed, rows, width, classes=4):
    random = np.random.default_rng(seed)
    targets = np.arange(rows) % classes
    return random.normal(size=(rows, width)) / 4 + np.eye(classes, width)[targets], targets


def sketch_of(features, targets):
    return Sketch.of(features, [f"{target:03}" for target in targets])


def close(actual, expected):
    return actual == pytest.approx(expected, abs=1e-4)


@given(seeds, st.integers(50, 150), st.integers(5, 100), st.integers(1, 50))
def test_a_sketch_alone_gives_the_head_of_all_its_labels(seed, rows, width, classes):
    features, targets = labelled(seed, rows, width, classes)
    sketch, head = sketch_of(features, targets), fit_ridge(features, targets, classes)
    assert len(sketch.equations.design) == max(RANK, classes)
    assert close(sketch.head().logits(features), head.logits(features))


@given(seeds)
def test_it_keeps_the_class_sums_and_never_overstates_the_rest(seed):
    features, targets = labelled(seed, 200, 80)
    kept, design = sketch_of(features, targets).equations, with_constant(features)
    assert close(kept.design.T @ kept.outputs, design.T @ np.eye(4)[targets])
    assert np.linalg.eigvalsh(design.T @ design - kept.design.T @ kept.design).min() > -1e-6


@given(seeds, st.integers(2, 40))
def test_where_the_rank_suffices_a_merge_is_the_head_of_the_pooled_labels(seed, stations):
    features, targets = labelled(seed, 400, 12)
    order = np.argsort(targets, kind="stable")  # so that most stations lack most species
    merged = merge([sketch_of(features[r], targets[r]) for r in np.array_split(order, stations)])
    assert merged.counts == {f"{target:03}": 100 for target in range(4)}
    assert close(merged.head().logits(features), fit_ridge(features, targets, 4).logits(features))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_each_station_gets_the_merge_of_all_the_others(count):
    sketches = [Sketch.of(np.eye(1, 8, number), [f"{number}"]) for number in range(count)]
    others = [sorted(each.counts) if each else [] for each in merges_of_the_others(sketches)]
    assert others == [[f"{n}" for n in range(count) if n != own] for own in range(count)]


@given(seeds)
def test_leaving_a_group_out_keeps_the_sketch_in(seed):
    (features, targets), groups = labelled(seed, 12, 20), np.arange(12) // 3
    more = sketch_of(*labelled(seed + 1, 60, 20)).equations
    expected = fit_ridge(features[3:], targets[3:], 4, more).logits(features[:3])
    actual = Regression(features, targets, 4, more).left_out_logits(groups)[groups == 0]
    assert close(actual, expected)


@given(seeds)
def test_a_carried_sketch_follows_a_linear_change_of_backbone(seed):
    (features, targets), (anchors, _) = labelled(seed, 100, 12), labelled(seed + 1, 150, 12)
    change = np.linalg.qr(np.random.default_rng(seed).normal(size=(12, 12)))[0]
    sketch = sketch_of(features, targets)
    carried = sketch.carried(5 * anchors, 5 * anchors @ change).head().logits(features @ change)
    assert carried == pytest.approx(sketch.head().logits(features), abs=0.1)
