import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.online.agoe import AGOE
from edge_agoe.online.objective import Objective
from edge_agoe.online.penalty import scale_free_loss
from edge_agoe.online.ridge import fit_ridge
from edge_agoe.online.units import balance


def test_each_sample_is_classified_by_a_head_that_never_saw_its_event():
    random, events, targets = np.random.default_rng(0), np.arange(24) // 3, np.arange(24) // 3 % 2
    features, view = torch.tensor(random.normal(size=(24, 5))), torch.ones(1, 5).double()
    loss = Objective(features, events, np.eye(2)[targets], None).loss(view, np.array([4]))
    head = fit_ridge(features.numpy()[events != 1], targets[events != 1], 2)
    logits = torch.tensor(head.logits(view.numpy()))
    assert loss.item() == pytest.approx(
        scale_free_loss(logits, view, torch.tensor([1])).item(), rel=1e-4
    )


def test_with_no_labels_the_loss_is_the_distance_from_the_teacher():
    features = 10 * torch.eye(6).double()
    teacher = np.random.default_rng(0).normal(size=(6, 4)) * (np.arange(6) > 0)[:, None]
    objective, rows = Objective(features, np.arange(6), None, teacher), np.arange(1, 6)
    assert (
        objective.loss(features[rows], rows)
        < 0.05
        < 0.8
        < objective.loss(features[rows].roll(1, 0), rows)
    )
    assert objective.loss(features[[3]], np.array([0])) == 0, "the teacher has not seen it"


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
