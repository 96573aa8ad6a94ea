import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.online.hedge import hedge_weights
from tests.online.plain_agoe import hedge


@given(st.lists(st.lists(st.integers(-100, 100), max_size=30), min_size=1, max_size=5))
def test_logarithms_give_the_weights_of_the_plain_formula(histories):
    regrets = [sum(history) / 100 for history in histories]
    absolute = [sum(map(abs, history)) / 100 for history in histories]
    assert hedge_weights(regrets, absolute) == pytest.approx(hedge(regrets, absolute))


def test_regrets_that_would_overflow_the_potential_still_give_weights():
    assert hedge_weights([1e5, 1e5, 10], [1e5, 1e5, 10]) == pytest.approx([0.5, 0.5, 0])


def test_weights_are_uniform_when_every_learner_trails():
    assert hedge_weights([-1, -5], [1, 5]) == [0.5, 0.5]
