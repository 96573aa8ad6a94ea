"""One contract for all the contenders that learn, and the mathematics of each."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.comparison import CONTENDERS
from benchmarks.contenders.agem import without_conflict
from benchmarks.contenders.contender import Contender
from benchmarks.contenders.fix import Fix, Skyline
from benchmarks.contenders.ogd import Ogd
from benchmarks.data import read_pictures
from benchmarks.offline import prepare
from benchmarks.scale import TINY
from benchmarks.search import best_rate
from benchmarks.shifts import SHIFTS, priors
from benchmarks.streams import CAMERA, play, stream

LEARNERS = ["OGD", "A-GEM", "HAL", "IWDAN", "SSL", "ODC", "AGOE"]


@pytest.mark.parametrize("name", LEARNERS)
def test_it_lowers_the_risk_repeatably_and_leaves_the_start_alone(camera_task, name):
    # New frames of the species that the head knows. No backbone can mend the risk of another.
    (kind, rate), rows = CONTENDERS[name], np.arange(32, 48)
    batch = camera_task.samples[rows]

    def risk(network):
        return network.risk(network.embed(batch.maps), batch.targets).item()

    before, after = risk(camera_task.network), []
    for _ in range(2):
        contender = kind(camera_task, 0, 0.01) if rate else kind(camera_task, 0)
        for _ in range(8):
            contender.learn(rows)
        after.append(risk(contender.network))
    assert after[0] == after[1] < before == risk(camera_task.network)


@pytest.mark.parametrize("name", ["HAL", "IWDAN", "SSL", "ODC"])
def test_it_is_not_gradient_descent_by_another_name(camera_task, name):
    own, plain = (
        torch.cat([each.flatten() for each in kind(camera_task, 0, 0.01).direction(np.arange(32))])
        for kind in (CONTENDERS[name][0], Ogd)
    )
    assert torch.cosine_similarity(own, plain, dim=0) < 0.9999


def test_a_camera_round_learns_only_from_frames_that_have_been_scored(camera_task):
    rounds = stream(camera_task, CAMERA, 0)
    assert all(np.concatenate([*r.batches, r.memory]).max() <= r.frames.max() for r in rounds)
    refitted, fixed = (play(kind(camera_task, 0), camera_task, rounds) for kind in (Contender, Fix))
    assert refitted[0] == fixed[0]
    assert sum(refitted) < sum(fixed)


def test_skyline_knows_the_species_that_came_after_the_offline_stage(data, scenes):
    weights = data / "weights/mobilenet_v2.safetensors"
    task = prepare(read_pictures(scenes, 160), weights, replace(TINY, camera_pixels=64))
    rounds = stream(task, CAMERA, 0)
    assert sum(play(Skyline(task, 0), task, rounds)) < sum(play(Fix(task, 0), task, rounds))


@given(st.integers(0, 1000))
def test_a_gem_takes_out_only_the_conflict(seed):
    new, old = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(seed))
    mended = torch.stack(without_conflict(list(new), list(old)))
    assert (mended * old).sum() == pytest.approx(max((new * old).sum().item(), 0), abs=1e-5)


@pytest.mark.parametrize("best", [0.1 / 27, 0.1, 0.9])
def test_the_search_walks_to_the_best_rate(best):
    assert best_rate(lambda rate: abs(np.log(rate / best)), 0.1, 4) == pytest.approx(best)


@pytest.mark.parametrize(("shift", "changes"), list(zip(SHIFTS, [0, 99, 100, 0], strict=True)))
def test_shifts_span_both_priors_and_jump_about_every_root_t(shift, changes):
    alpha = priors(shift, *np.eye(2), 10_000, np.random.default_rng(0))[:, 1]
    assert (alpha.min(), alpha.max()) == pytest.approx((0, 1), abs=1e-3)
    assert np.sum(np.abs(np.diff(alpha)) > 0.5) == pytest.approx(changes, rel=0.25)
