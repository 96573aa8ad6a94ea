import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from edge_agoe.online import windows
from edge_agoe.online.agoe import AGOE, perturbation
from tests.online.plain_agoe import plain_agoe


def problem(device="cpu", dtype=torch.float32, scale=1.0):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 3)).to(device, dtype)
    inputs = torch.randn(48, 6).to(device, dtype)
    targets = inputs[:, :3].argmax(dim=1)

    def closure():
        loss = scale * nn.functional.cross_entropy(model(inputs), targets)
        loss.backward()
        return loss

    return model, closure


def flat(model):
    return parameters_to_vector(model.parameters()).detach().cpu()


def owners(optimizer):
    return torch.cat([state["owner"].flatten() for state in optimizer.state.values()]).cpu()


@pytest.mark.parametrize(
    ("parts", "shortest_interval", "wealth", "scale"),
    [(5, 2, 0.5, 1.0), (5, 3, 1.0, 30.0), (3, 8, 0.1, 5.0), (1, 4, 0.5, 1.0), (5, 4, None, 5.0)],
)
@pytest.mark.parametrize("window", [5, 60, 2**17])
def test_it_agrees_with_a_plain_transcription(
    device, monkeypatch, window, parts, shortest_interval, wealth, scale
):
    monkeypatch.setattr(windows, "CPU_WINDOW", window)
    monkeypatch.setattr(windows, "GPU_WINDOW", window)
    if window == 60:  # the GPU's sums, on any device
        monkeypatch.setattr(windows, "_by_part", windows._masked_sums)
    model, closure = problem(device, torch.float64, scale)
    optimizer = AGOE(
        model.parameters(), parts=parts, shortest_interval=shortest_interval, wealth=wealth, seed=7
    )
    twin, twin_closure = problem("cpu", torch.float64, scale)

    def gradient_at(point):
        vector_to_parameters(torch.from_numpy(point), twin.parameters())
        twin.zero_grad()
        twin_closure()
        return parameters_to_vector(param.grad for param in twin.parameters()).numpy()

    start = flat(model).numpy()
    masks = [(owners(optimizer) == part).numpy() for part in range(parts)]
    draws = [perturbation(7, step) for step in range(100)]
    path = plain_agoe(start, gradient_at, masks, draws, wealth, shortest_interval)
    if wealth is None:
        first, last = (
            np.sqrt(np.mean(np.square(weight))) * np.sqrt(weight.shape).sum()
            for weight in (twin[0].weight.detach().numpy(), twin[2].weight.detach().numpy())
        )
        bias = np.sqrt(first * last)
        unit = np.repeat([first, bias, last, bias], [p.numel() for p in twin.parameters()])
        in_units = plain_agoe(
            start / unit, lambda u: unit * gradient_at(unit * u), masks, draws, 0.1, 4, shrink=True
        )
        path = (unit * point for point in in_units)
    for expected in path:
        optimizer.step(closure)
        np.testing.assert_allclose(flat(model), expected, rtol=0, atol=1e-9)
    assert np.abs(expected - start).max() > 0.05


@given(
    shapes=st.lists(st.lists(st.integers(1, 6), max_size=4), min_size=1, max_size=4),
    parts=st.integers(1, 5),
    seed=st.integers(0, 2**32),
)
def test_masks_are_disjoint_and_cover_everything(shapes, parts, seed):
    params = [nn.Parameter(torch.zeros(shape)) for shape in shapes]
    optimizer = AGOE(params, parts=parts, seed=seed)
    for param in params:
        masks = torch.stack([optimizer.state[param]["owner"] == part for part in range(parts)])
        assert torch.equal(masks.sum(dim=0), torch.ones_like(param, dtype=torch.int64))


def test_masks_are_even_and_follow_the_seed_alone():
    params = [nn.Parameter(torch.zeros(50_000))]
    before = torch.get_rng_state()
    first, again, other = (owners(AGOE(params, seed=seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)
    assert (first.bincount() / 50_000).tolist() == pytest.approx([0.2] * 5, abs=0.01)


def test_inactive_parts_stay_bit_identical(device):
    model, closure = problem(device)
    model[0].bias.data.fill_(-0.0)  # adding a plain zero would change this one's bits
    optimizer = AGOE(model.parameters(), shortest_interval=4)
    start, owner = flat(model).view(torch.int32), owners(optimizer)
    # Level i first starts at step 4 * 2**i - 4.
    for active, steps in enumerate([4, 8, 16, 32], start=1):
        for _ in range(steps):
            optimizer.step(closure)
        moved = flat(model).view(torch.int32) != start
        assert not moved[owner >= active].any()
        assert moved[owner == active - 1].all()


def test_ten_steps_equal_five_then_reload_then_five(device):
    whole, closure = problem(device)
    optimizer = AGOE(whole.parameters(), shortest_interval=2, seed=3)
    for _ in range(10):
        optimizer.step(closure)

    first, closure = problem(device)
    interrupted = AGOE(first.parameters(), shortest_interval=2, seed=3)
    for _ in range(5):
        interrupted.step(closure)
    file = io.BytesIO()
    torch.save([first.state_dict(), interrupted.state_dict()], file)
    file.seek(0)
    model_state, optimizer_state = torch.load(file, map_location="cpu", weights_only=True)

    second, closure = problem(device)
    resumed = AGOE(second.parameters(), wealth=9, seed=99)  # all of which the state overrides
    second.load_state_dict(model_state)
    resumed.load_state_dict(optimizer_state)
    for _ in range(5):
        resumed.step(closure)
    assert torch.equal(flat(second), flat(whole))
    assert resumed.state_dict()["param_groups"] == optimizer.state_dict()["param_groups"]
    assert owners(resumed).dtype == torch.uint8


def test_the_state_is_one_copy_of_the_parameters_and_a_byte_each(device):
    model, closure = problem(device)
    optimizer = AGOE(model.parameters(), shortest_interval=2)
    for _ in range(40):
        optimizer.step(closure)
    state = optimizer.state_dict()
    held = sum(tensor.nbytes for each in state["state"].values() for tensor in each.values())
    assert held == 1.25 * flat(model).nbytes
    assert len(state["param_groups"][0]["learners"]) == 5


def test_no_temporary_is_larger_than_a_window():
    params = [nn.Parameter(torch.randn(shape)) for shape in [(1000, 1000), (1, 10**6), (7,)]]
    gradients = [torch.randn_like(param) for param in params]
    optimizer = AGOE(params, shortest_interval=4)

    def closure():
        for param, gradient in zip(params, gradients, strict=True):
            param.grad = gradient

    with torch.profiler.profile(profile_memory=True) as profile:
        for _ in range(4):
            optimizer.step(closure)
    assert 0 < max(e.self_cpu_memory_usage for e in profile.events()) <= 4 * windows.CPU_WINDOW


def test_the_layout_and_mixed_types_change_no_step():
    ends = []
    for layout in (torch.contiguous_format, torch.channels_last):
        torch.manual_seed(0)
        kernel = nn.Parameter(torch.randn(4, 3, 2, 2, dtype=torch.float64).to(memory_format=layout))
        params = [kernel, *(nn.Parameter(torch.ones(9, dtype=t)) for t in (torch.bfloat16, None))]
        optimizer = AGOE(params, shortest_interval=4, parts=2)
        for _ in range(12):
            optimizer.step(lambda params=params: sum((p**2).sum() for p in params).backward())
        ends.append(torch.cat([param.detach().double().flatten() for param in params]))
    torch.testing.assert_close(*ends)
    assert (ends[0][-18:] < 1).all()


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=40))
def test_wealth_stays_positive_whatever_the_gradients(gradients):
    param = nn.Parameter(torch.zeros(8, dtype=torch.float64))
    optimizer = AGOE([param], parts=2, shortest_interval=8)
    for gradient in gradients:
        optimizer.step(lambda gradient=gradient: (gradient * param).sum().backward())
        assert all(learner["wealth"] > 0 for learner in optimizer.param_groups[0]["learners"])
        assert sum(optimizer.learner_weights()[0]) == pytest.approx(1)


def test_it_learns_with_its_defaults(device):
    model, closure = problem(device)
    optimizer = AGOE(model.parameters())
    losses = [optimizer.step(closure).item() for _ in range(300)]
    assert losses[-1] < losses[0] / 4


@given(st.lists(st.integers(-12, 12), min_size=3, max_size=3))
def test_rescaling_a_layer_rescales_its_moves_and_nothing_else(powers):
    def path(scales):
        torch.manual_seed(0)
        shapes, inputs = [(6, 9), (9, 5), (5, 3)], torch.randn(48, 6, dtype=torch.float64)
        layers = [
            nn.Parameter(torch.randn(shape, dtype=torch.float64) * scale / 3)
            for shape, scale in zip(shapes, scales, strict=True)
        ]

        def closure():
            outputs = inputs
            for layer, scale in zip(layers, scales, strict=True):
                outputs = (outputs @ layer / scale).tanh()
            loss = nn.functional.cross_entropy(outputs, inputs[:, :3].argmax(dim=1))
            loss.backward()
            return loss.item()

        optimizer = AGOE(layers, shortest_interval=2)
        return [optimizer.step(closure) for _ in range(10)]

    plain = path([1, 1, 1])
    assert path([3.0**power for power in powers]) == pytest.approx(plain, abs=1e-9)
    assert plain[-1] < plain[0]


@pytest.mark.parametrize("shape", [(), (4,), (3, 4)])
@pytest.mark.parametrize("start", [0.0, 5.0])
def test_any_shape_moves_downhill_even_from_zero(shape, start):
    param = nn.Parameter(torch.full(shape, start))
    optimizer = AGOE([param, nn.Parameter(torch.empty(0, 3))], parts=1)
    for _ in range(4):
        optimizer.step(lambda: (param - 1).abs().sum().backward())
    assert (param - 1).abs().max() < abs(start - 1) - 0.05


def test_by_default_pure_noise_moves_it_far_less_than_the_plain_bets_do():
    distances = []
    for wealth in (None, 0.2):  # the same size: a tensor of zeros has a unit of 2
        torch.manual_seed(0)
        param = nn.Parameter(torch.zeros(10_000))
        optimizer = AGOE([param], wealth=wealth)
        for _ in range(60):
            optimizer.step(lambda param=param: (param * torch.randn(10_000)).sum().backward())
        distances.append(param.norm())
    assert distances[0] < distances[1] / 10


def test_a_state_saved_before_the_balanced_option_goes_on_as_it_was():
    ends = []
    for reload in (False, True):
        model, closure = problem()
        optimizer = AGOE(model.parameters())
        if reload:
            state = optimizer.state_dict()
            del state["param_groups"][0]["balanced"]
            optimizer = AGOE(model.parameters(), balanced=True)
            optimizer.load_state_dict(state)
        for _ in range(10):
            optimizer.step(closure)
        ends.append(flat(model))
    assert torch.equal(*ends)


def test_a_gradient_that_is_not_finite_changes_nothing():
    model, closure = problem()
    optimizer = AGOE(model.parameters())
    for _ in range(3):
        optimizer.step(closure)
    before, learners = flat(model), optimizer.param_groups[0]["learners"]
    with pytest.raises(FloatingPointError):
        optimizer.step(lambda: (model[0].weight.sum() * torch.nan).backward())
    torch.testing.assert_close(flat(model), before, rtol=0, atol=1e-7)
    assert optimizer.param_groups[0]["learners"] == learners
    assert optimizer.step(closure).isfinite()


def test_frozen_and_unused_parameters_do_not_move():
    model, closure = problem()
    model[0].requires_grad_(False)
    unused = nn.Parameter(torch.ones(20))
    groups = [{"params": model.parameters()}, {"params": [unused], "wealth": 2.0}]
    optimizer, frozen = AGOE(groups), model[0].weight.clone()
    for _ in range(20):
        optimizer.step(closure)
    assert torch.equal(model[0].weight, frozen)
    assert torch.equal(unused, torch.ones(20))


@pytest.mark.parametrize(
    "option", [{"wealth": 0}, {"parts": 0}, {"parts": 6}, {"shortest_interval": 1}]
)
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        AGOE([nn.Parameter(torch.zeros(1))], **option)


def test_a_step_without_a_closure_says_why_it_needs_one():
    with pytest.raises(ValueError, match="closure"):
        AGOE([nn.Parameter(torch.zeros(1))]).step()
