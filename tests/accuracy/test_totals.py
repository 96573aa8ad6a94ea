import numpy as np
import pytest

from edge_agoe.accuracy.totals import Population, Sums, estimate_totals


def survey(random, size, share, skill):
    """The truth, and chances that are too high by a fifth."""
    truth = (random.random((size, 1)) < share).astype(float)
    chances = skill * truth + (1 - skill) * random.beta(1, 1 / share - 1, (size, 1))
    return truth, (1.2 * chances * (random.random((size, 1)) < 0.9)).clip(max=1)


def population(truth, chances, drawn, checked=False, strata=0):
    drawn = np.isin(np.arange(len(truth)), drawn)
    checked, strata = drawn | checked, strata + np.zeros(len(truth), int)
    return Population(chances, truth * checked[:, None], checked, drawn, strata)


def test_it_agrees_with_ppi_py_where_the_sample_is_a_small_part():
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    size, sample = 400_000, 2000
    truth, chances = survey(np.random.default_rng(0), size, 0.3, 0.6)
    ours = estimate_totals(population(truth, chances, range(sample)))
    given = truth[:sample, 0], chances[:sample, 0], chances[:, 0]
    assert ours.estimate / size == pytest.approx(ppi_mean_pointestimate(*given, lam=1))
    low, high = ppi_mean_ci(*given, alpha=0.05, lam=1)
    assert (ours.high - ours.low) / size == pytest.approx(high - low, rel=0.02)


@pytest.mark.parametrize(("share", "skill"), [(0.3, 0), (0.3, 0.7), (0.04, 0), (0.04, 0.7)])
def test_intervals_hold_though_the_likeliest_events_were_checked_on_purpose(share, skill):
    random = np.random.default_rng(0)
    truth, chances = survey(random, 400, share, skill)
    on_purpose, held = chances[:, 0] > np.quantile(chances, 0.95), 0
    for _ in range(300):
        drawn = random.choice(400, 60, replace=False)
        totals = estimate_totals(population(truth, chances, drawn, on_purpose))
        held += totals.low[0] <= truth.sum() <= totals.high[0]
    assert held >= 0.93 * 300


def test_later_cards_with_fewer_draws_are_weighed_by_their_own_chance():
    random = np.random.default_rng(0)
    truth, strata = np.repeat([[0.0], [1]], 500, axis=0), np.arange(1000) // 500
    drawn = [*random.choice(500, 200), *(500 + random.choice(500, 10))]
    assert estimate_totals(population(truth, 0 * truth, drawn, strata=strata)).estimate == 500


def test_what_no_draw_could_reach_may_be_anything_and_what_is_all_checked_is_exact():
    truth, chances = survey(np.random.default_rng(0), 100, 0.3, 0.5)
    first = np.arange(100) < 70
    totals = estimate_totals(population(truth, chances, [], first))
    assert (totals.low, totals.high, totals.sample) == (truth[:70].sum(), truth[:70].sum() + 30, 0)
    totals = estimate_totals(population(truth, chances, [3], True))
    assert (totals.low, totals.estimate, totals.high, totals.to_halve) == (*[truth.sum()] * 3, 0)


@pytest.mark.parametrize("sample", [50, 300, 1500])
def test_the_answers_that_it_asks_for_do_halve_the_interval(sample):
    random, ratios = np.random.default_rng(0), []
    truth, chances = survey(random, 3000, 0.3, 0.5)
    for _ in range(20):
        order = random.permutation(3000)
        now = estimate_totals(population(truth, chances, order[:sample]))
        then = estimate_totals(population(truth, chances, order[: sample + now.to_halve[0]]))
        ratios.append((then.high - then.low) / (now.high - now.low))
    assert np.mean(ratios) == pytest.approx(0.5, abs=0.04)


def test_stations_with_unlike_samples_add_up_to_intervals_that_hold():
    random, held = np.random.default_rng(0), 0
    stations = [(*survey(random, 2000, 0.4, 0), 30), (*survey(random, 400, 0.05, 0.9), 300)]
    for _ in range(300):
        one, other = (
            Sums.of(population(truth, chances, random.choice(len(truth), sample, replace=False)))
            for truth, chances, sample in stations
        )
        totals = (one + other).totals()
        held += totals.low[0] <= sum(truth.sum() for truth, *_ in stations) <= totals.high[0]
    assert held >= 0.92 * 300
