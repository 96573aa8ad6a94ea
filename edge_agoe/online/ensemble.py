"""AGOE's inner loop (Algorithm 2), reduced to scalars.

A base learner's bet is its gradient sum times one number, and all that it learns from a gradient
is one inner product. The vectors stay in the optimizer; everything else is here.
"""

from collections.abc import Sequence
from typing import TypedDict

from edge_agoe.online.hedge import hedge_weights


class Learner(TypedDict):
    """A coin-betting learner on its current interval. A dict, so that any checkpoint holds it."""

    age: int
    wealth: float
    regret: float
    absolute_regret: float
    # ‖gradient sum‖² is the sum of these two: the gradients' products with each other, and with
    # themselves. Noise adds only to the second.
    agreement: float
    energy: float


def new_learner(wealth: float) -> Learner:
    return Learner(age=0, wealth=wealth, regret=0.0, absolute_regret=0.0, agreement=0.0, energy=0.0)


def restarts(step: int, levels: int, shortest_interval: int) -> int:
    """How many levels of the geometric covering begin an interval at `step`, counted from 0.

    Level i's intervals are `shortest_interval * 2**i` long and start at multiples of that, so those
    that begin are the lowest. The clock starts at `shortest_interval`, so that no gradient is spent
    with nobody active.
    """
    clock = step + shortest_interval
    return sum(clock % (shortest_interval << level) == 0 for level in range(levels))


def weights(learners: Sequence[Learner]) -> list[float]:
    """The meta learner's trust in each learner (Eq. 5)."""
    return hedge_weights(
        [learner["regret"] for learner in learners],
        [learner["absolute_regret"] for learner in learners],
    )


def stake(learner: Learner) -> float:
    """The number that turns this learner's gradient sum into its bet Δ (Eq. 4)."""
    return -learner["wealth"] / (learner["age"] + 1) * _signal(learner)


def _signal(learner: Learner) -> float:
    """The share of the gradient sum that is not noise: the factor of James and Stein."""
    agreement, energy = max(learner["agreement"], 0), learner["energy"]
    return agreement / (agreement + energy) if energy else 1.0


def settled(
    learners: Sequence[Learner], alignments: Sequence[float], energy: float
) -> list[Learner]:
    """The learners after a gradient g, given ⟨g, gradient sum⟩ on each one's part.

    `energy` is ‖g‖² on one part. While it is given as 0, the bets are Eq. 4's, unshrunk.
    """
    losses = [stake(learner) * dot for learner, dot in zip(learners, alignments, strict=True)]
    joint_loss = sum(p * loss for p, loss in zip(weights(learners), losses, strict=True))
    return [
        Learner(
            age=learner["age"] + 1,
            wealth=learner["wealth"] - loss,
            regret=learner["regret"] + (joint_loss - loss),
            absolute_regret=learner["absolute_regret"] + abs(joint_loss - loss),
            agreement=learner["agreement"] + 2 * dot,
            energy=learner["energy"] + energy,
        )
        for learner, loss, dot in zip(learners, losses, alignments, strict=True)
    ]
