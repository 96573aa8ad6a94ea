"""AGOE as a PyTorch optimizer: perturbed descent (Algorithm 1) over masked learners (Eq. 6)."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from edge_agoe.online import ensemble, windows
from edge_agoe.online.units import balance, balanced_units, units

MAX_PARTS = 5
RELATIVE_WEALTH = 0.1
BALANCED_WEALTH = 0.03
# Unshrunk, the tensors' relative moves add up along the network, so they share one wealth.
SHARED_WEALTH, MOST_UNSHRUNK_WEALTH = 2.6, 0.2

Group = dict[str, Any]


class AGOE(Optimizer):
    """Adapting to generalized online label shift by online ensemble.

    The parameters are dealt at random into `parts` disjoint masks. Each is moved by a coin-betting
    learner that restarts on its own time scale, and AdaNormalHedge weighs the learners. The state
    is one gradient sum and one byte of owner for each parameter, and six scalars for each learner.
    Each parameter group is an ensemble of its own.

    Args:
        params: Parameters or parameter groups, as for any optimizer.
        wealth: What a learner starts each interval with, which sets the size of the first moves.
            Left out, each tensor moves in a unit taken from its own starting values, so that
            rescaling a layer rescales its moves and nothing else, and bets shrink as far as the
            gradients look like noise. A number is a plain distance, with the bets of Eq. 4.
        parts: The number of masks and learners, from 1 to 5.
        shortest_interval: Steps between the first learner's restarts. Each next one doubles it.
        seed: Decides the masks and the perturbations. The global generators are not used.
        balanced: Scale each gradient, in place, so that all its rows and columns are equally large.
            A few sensitive channels otherwise hold nearly all of it, and the rest barely move.
            This does much of what Adam's second moment does, and stores nothing.
        shrink: False is for balanced gradients of layers that each feed a batch norm in training
            mode. Augmented batches look like pure noise within one interval, so shrunk bets stop,
            although that noise cancels over many intervals. Without batch norm, it does harm.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        wealth: float | None = None,
        parts: int = MAX_PARTS,
        shortest_interval: int = 8,
        seed: int = 0,
        balanced: bool = False,
        shrink: bool = True,
    ) -> None:
        learners = {"wealth": wealth, "parts": parts, "shortest_interval": shortest_interval}
        super().__init__(params, learners | {"seed": seed, "balanced": balanced, "shrink": shrink})

    def add_param_group(self, param_group: Group) -> None:
        _check_options(self.defaults | param_group)
        super().add_param_group(param_group)
        group = self.param_groups[-1]
        group.update(step=0, learners=[], units=None)
        if group["wealth"] is None and group["balanced"]:
            unshrunk = min(MOST_UNSHRUNK_WEALTH, SHARED_WEALTH / len(group["params"]))
            wealth = BALANCED_WEALTH if group["shrink"] else unshrunk
            group.update(wealth=wealth, units=balanced_units(group["params"]))
        elif group["wealth"] is None:
            group.update(wealth=RELATIVE_WEALTH, units=units(group["params"]))
        # Drawn on the CPU, so that a seed gives the same masks on every device.
        generator = torch.Generator().manual_seed(group["seed"] + len(self.param_groups))
        for param in group["params"]:
            owner = torch.randint(
                group["parts"], param.shape, generator=generator, dtype=torch.uint8
            )
            self.state[param] = {
                "owner": owner.to(param.device),
                "gradient_sum": torch.zeros_like(param),
            }
        self._open_intervals(group)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            group.setdefault("balanced", False)  # a state saved before these options has none
            group.setdefault("shrink", True)
        for state in self.state.values():
            # The base class casts all state to the parameter's type, and may share its memory.
            state["owner"] = state["owner"].to(torch.uint8)
            state["gradient_sum"] = state["gradient_sum"].clone()

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take one step, and return what `closure` returned.

        The closure computes the loss and calls `backward`; gradients are cleared before it runs.
        If it raises, or its gradient is not finite (`FloatingPointError`), the move is taken back
        and the state is as it was.
        """
        if closure is None:
            raise ValueError(
                "AGOE takes the gradient part of the way along its move, so it needs a closure "
                "that computes the loss and calls backward(): optimizer.step(closure)."
            )
        first = self.param_groups[0]
        share = perturbation(first["seed"], first["step"])
        self._move(share)
        try:
            self.zero_grad()
            with torch.enable_grad():
                loss = closure()
            for group in (group for group in self.param_groups if group["balanced"]):
                _balance_gradients(group)
            norms = [_gradient_norm(group) for group in self.param_groups]
        except BaseException:
            self._move(-share)
            raise
        self._move(1 - share)
        for group, norm in zip(self.param_groups, norms, strict=True):
            self._learn(group, norm)
            self._open_intervals(group)
        return loss

    def learner_weights(self) -> list[list[float]]:
        """For each group, the weights of its active learners, shortest interval first."""
        return [ensemble.weights(group["learners"]) for group in self.param_groups]

    def _move(self, share: float) -> None:
        """Add `share` of Δ, which is computed from the state each time and never stored."""
        for group, weights in zip(self.param_groups, self.learner_weights(), strict=True):
            rates = [
                share * p * ensemble.stake(learner)
                for p, learner in zip(weights, group["learners"], strict=True)
            ]
            if any(rates):
                # Adding minus zero changes no bit of an inactive part, as plus zero could.
                rates += [-0.0] * (MAX_PARTS - len(rates))
                windows.move(self._slices(group, lambda p: p if p.requires_grad else None), rates)

    def _learn(self, group: Group, norm: float) -> None:
        """Settle each learner's bet against the gradient, then add that to its sum."""
        active = len(group["learners"])
        clip = 1 / max(norm, 1.0)  # beyond a norm of 1, wealth can go negative
        # The masks are random, so each part has about its share.
        energy = (clip * norm) ** 2 / group["parts"] if group["units"] and group["shrink"] else 0.0
        scales = [clip] * active + [0.0] * (MAX_PARTS - active)
        alignments = windows.absorb(self._slices(group, lambda param: param.grad), scales)
        group["learners"] = ensemble.settled(group["learners"], alignments[:active], energy)
        group["step"] += 1

    def _slices(
        self, group: Group, values_of: Callable[[Tensor], Tensor | None]
    ) -> Iterator[windows.Slice]:
        for param, unit in _with_units(group):
            if (values := values_of(param)) is not None:
                state = self.state[param]
                yield windows.Slice(values, state["gradient_sum"], state["owner"], unit)

    def _open_intervals(self, group: Group) -> None:
        """Restart the learners whose interval begins at this step."""
        if count := ensemble.restarts(group["step"], group["parts"], group["shortest_interval"]):
            fresh = [ensemble.new_learner(group["wealth"]) for _ in range(count)]
            group["learners"] = fresh + group["learners"][count:]
            windows.clear(self._slices(group, lambda param: param), count)


def perturbation(seed: int, step: int) -> float:
    """Algorithm 1's s, uniform on [0, 1). The seed and the step are its whole random state."""
    return random.Random(f"{seed}:{step}").random()


def _with_units(group: Group) -> Iterable[tuple[Tensor, float]]:
    """The learners see each tensor divided by its unit, and so its gradient multiplied by it."""
    return zip(group["params"], group["units"] or repeat(1.0), strict=False)


def _balance_gradients(group: Group) -> None:
    """The learners then see a gradient of norm 1, whose elements all have one typical size."""
    root = math.sqrt(sum(param.numel() for param in group["params"]))
    for param, unit in _with_units(group):
        if param.grad is not None:
            balance(param.grad).div_(root * unit)


def _gradient_norm(group: Group) -> float:
    present = [(p.grad, unit) for p, unit in _with_units(group) if p.grad is not None]
    if not present:
        return 0.0
    norms = torch.stack(torch._foreach_norm([gradient for gradient, _ in present])).tolist()
    norm = math.hypot(*(each * unit for each, (_, unit) in zip(norms, present, strict=True)))
    if not math.isfinite(norm):
        raise FloatingPointError("The gradient is not finite.")
    return norm


def _check_options(group: Group) -> None:
    if group["wealth"] is not None and not 0 < group["wealth"] < math.inf:
        raise ValueError(f"wealth must be a positive number, not {group['wealth']}.")
    if not 1 <= group["parts"] <= MAX_PARTS:
        raise ValueError(f"parts must be from 1 to {MAX_PARTS}, not {group['parts']}.")
    if group["shortest_interval"] < 2:
        raise ValueError(
            "shortest_interval must be 2 or more: a learner does not move on its first step."
        )
