import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.online.prior import logit_shift, smoothed_prior
from edge_agoe.online.ridge import softmax


@given(seed=st.integers(0, 1000), classes=st.integers(2, 8))
def test_the_shift_multiplies_probabilities_by_the_ratio_of_priors(seed, classes):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(4, classes))
    current, fitted = random.dirichlet(np.ones(classes), size=2)
    expected = softmax(logits) * current / fitted
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(softmax(logits + logit_shift(current, fitted)), expected)


def test_a_class_that_a_batch_missed_keeps_some_probability():
    np.testing.assert_allclose(smoothed_prior(np.array([0, 0, 2]), 3), [3 / 6, 1 / 6, 2 / 6])
