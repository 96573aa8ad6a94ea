import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.label_shift.experiment import BASELINES, fit_temperature
from benchmarks.label_shift.reweighting import Fixed, onto_simplex
from tests.online.test_lasu import UNIFORM, draw, error


@pytest.mark.parametrize("name", list(BASELINES)[2:])
def test_each_baseline_follows_a_lasting_shift(name):
    random, prior = np.random.default_rng(0), [0.8, 0.1, 0.05, 0.05]
    baseline = BASELINES[name](*draw(random, UNIFORM, 400), horizon=200)
    for _ in range(200):
        baseline.observe(draw(random, prior, 10)[0])
    logits, targets = draw(random, prior, 2000)
    assert error(baseline.adapt(logits), targets) < error(logits, targets) - 0.08


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=6))
def test_no_corner_of_the_simplex_leads_nearer_than_the_projection(values):
    vector = np.array(values)
    projected = onto_simplex(vector)
    assert projected.min() >= 0
    assert projected.sum() == pytest.approx(1)
    assert ((np.eye(len(vector)) - projected) @ (vector - projected)).max() < 1e-9


def test_the_estimate_of_the_prior_reads_probabilities_and_is_unbiased():
    random, prior = np.random.default_rng(0), [0.7, 0.1, 0.1, 0.1]
    baseline, (logits, _) = Fixed(*draw(random, UNIFORM, 8000), 1), draw(random, prior, 8000)
    assert baseline.unbiased_prior(logits) == pytest.approx(prior, abs=0.03)
    sure, unsure = (baseline.unbiased_prior(np.array([[top, 0, 0, 0]]))[0] for top in (5, 0.1))
    assert sure > unsure + 0.5


def test_temperature_scaling_undoes_overconfidence():
    logits, targets = draw(np.random.default_rng(0), UNIFORM, 4000)
    ratio = fit_temperature(3 * logits, targets) / fit_temperature(logits, targets)
    assert ratio == pytest.approx(3, rel=0.03)
