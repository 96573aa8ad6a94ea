import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.online.ridge import LOGIT_SCALE, RIDGE, Regression, fit_ridge

sizes = {"seed": st.integers(0, 1000), "rows": st.integers(6, 30), "width": st.integers(1, 30)}


@given(**sizes)
def test_the_fit_is_where_the_ridge_objective_is_flat(seed, rows, width):
    random = np.random.default_rng(seed)
    features, targets = random.normal(size=(rows, width)), random.integers(3, size=rows)
    head = fit_ridge(features, targets, 3)
    residual = head.logits(features) - LOGIT_SCALE * np.eye(3)[targets]
    np.testing.assert_allclose(features.T @ residual + RIDGE * head.weight, 0, atol=1e-3)
    np.testing.assert_allclose(residual.sum(axis=0) + RIDGE * head.bias, 0, atol=1e-3)


@given(**sizes)
def test_leaving_a_group_out_equals_fitting_again_without_it(seed, rows, width):
    random = np.random.default_rng(seed)
    features, targets = random.normal(size=(rows, width)), random.integers(3, size=rows)
    groups = random.permutation(rows) % 4
    scored = groups < 2
    expected = [
        fit_ridge(features[groups != group], targets[groups != group], 3).logits(row)
        for row, group in zip(features[scored], groups[scored], strict=True)
    ]
    actual = Regression(features, targets, 3).left_out_logits(groups)[scored]
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_the_inverse_by_blocks_gives_the_plain_fit():
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(600, 40)), random.integers(3, size=600)
    actual, expected = Regression(features, targets, 3).head(), fit_ridge(features, targets, 3)
    np.testing.assert_allclose(actual.logits(features), expected.logits(features), atol=1e-4)
