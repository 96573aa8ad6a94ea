"""AdaNormalHedge, the meta learner (Eq. 5)."""

import math
from collections.abc import Sequence


def hedge_weights(regrets: Sequence[float], absolute_regrets: Sequence[float]) -> list[float]:
    """Each learner's weight, from its summed regret R and summed absolute regret C."""
    logs = [_log_weight(r, c) for r, c in zip(regrets, absolute_regrets, strict=True)]
    largest = max(logs)
    if largest == -math.inf:
        return [1 / len(logs)] * len(logs)
    weights = [math.exp(log - largest) for log in logs]
    total = sum(weights)
    return [weight / total for weight in weights]


def _log_weight(regret: float, absolute_regret: float) -> float:
    """log(ψ(R+1, C+1) - ψ(R-1, C+1)). ψ itself overflows once R passes about 2,000."""
    upper, lower = (max(regret + step, 0) ** 2 / (3 * (absolute_regret + 1)) for step in (1, -1))
    if upper <= lower:
        return -math.inf
    return upper + math.log(-math.expm1(lower - upper))
