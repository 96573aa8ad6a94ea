import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from edge_agoe.online.agoe import AGOE
from edge_agoe.online.objective import TEACHER_WIDTH, Objective
from edge_agoe.online.units import balance

CPU = torch.device("cpu")


def after_steps(objective, *batch):
    for _ in range(150):
        (loss := objective.loss(*batch)).backward()
        objective.step()
    return loss.item()


def test_a_species_keeps_its_row_when_others_come_and_go():
    heads, features, none = {}, torch.eye(6), torch.zeros(6, TEACHER_WIDTH)
    after_steps(Objective(heads, "bc", 6, CPU), features, torch.eye(2).repeat(3, 1), none)
    later, targets = Objective(heads, "abc", 6, CPU), torch.eye(3)[[1, 2] * 3]
    assert later.loss(features, targets, none) < 1 < later.loss(features, targets.flip(0), none)


def test_with_no_labels_the_loss_is_the_distance_from_the_teacher():
    torch.manual_seed(0)
    features, teacher = torch.eye(6), functional.normalize(torch.randn(6, TEACHER_WIDTH))
    teacher[0] = 0  # it has not seen that one
    objective, targets = Objective({}, [], 6, CPU), torch.empty(6, 0)
    assert after_steps(objective, features, targets, teacher) < 0.2
    assert objective.loss(features.roll(1, 0), targets, teacher) > 2


@given(st.lists(st.integers(1, 5), max_size=4), st.floats(1e-6, 1e6))
def test_a_balanced_gradient_has_one_size_and_keeps_its_signs(shape, scale):
    gradient = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    balanced = balance(scale * gradient)
    assert balanced.square().mean() == pytest.approx(1, rel=1e-3)
    assert torch.equal(balanced.sign(), gradient.sign())
    assert not balance(torch.zeros(shape)).any()


def test_balancing_moves_the_weights_that_a_few_sensitive_ones_would_starve():
    def error(balanced):
        torch.manual_seed(0)
        weight, scales = torch.randn(32, 32, requires_grad=True), torch.logspace(-3, 1, 32)
        goal = weight.detach() + 0.3 * torch.randn(32, 32)
        optimizer = AGOE([weight], shortest_interval=4, balanced=balanced)
        for _ in range(200):
            optimizer.step(lambda: ((weight - goal) * scales).square().sum().backward())
        return (weight - goal).square().mean()

    assert error(True) < 0.2 * error(False)


def test_unshrunk_bets_follow_a_gradient_that_each_interval_takes_for_noise():
    def progress(shrink):
        torch.manual_seed(0)
        weight, slope = torch.randn(64, 64, requires_grad=True), torch.randn(64, 64)
        start, optimizer = weight.detach().clone(), AGOE([weight], balanced=True, shrink=shrink)
        for _ in range(300):
            optimizer.step(lambda: (weight * (slope + 30 * torch.randn(64, 64))).sum().backward())
        return ((start - weight) * slope).mean()

    assert progress(False) > 50 * progress(True) > 0


def test_more_layers_share_the_unshrunk_wealth():
    def wealth(layers):
        weights = [torch.ones(2, 2, requires_grad=True) for _ in range(layers)]
        return AGOE(weights, balanced=True, shrink=False).param_groups[0]["wealth"]

    assert wealth(1) == wealth(13) == pytest.approx(3 * wealth(39))
