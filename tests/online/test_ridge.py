import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.online.ridge import LOGIT_SCALE, RIDGE, fit_ridge, leave_group_out_logits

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
    actual = leave_group_out_logits(features, targets, 3, groups, scored)
    np.testing.assert_allclose(actual, expected, atol=1e-3)
