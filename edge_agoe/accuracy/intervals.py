"""Confidence intervals for frames that come in events."""

import math
from collections.abc import Sequence

_Z = 1.96


def accuracy_interval(
    events: Sequence[tuple[float, float]], frames: int = 0
) -> tuple[float, float]:
    """Wilson's 95% interval, from each event's right and checked frames, which may be weighted.

    If they are, `frames` is their real number.

    An event's frames are right or wrong together, so they count as the number of independent ones
    that would vary as much, and as one each where the events show no spread to go by.
    """
    right, total = map(sum, zip(*events, strict=True))
    share, size = right / total, float(len(events))
    spread = sum((hits - share * checked) ** 2 for hits, checked in events) / total**2
    if spread > 1e-12 and size > 1:
        size = min(frames or total, share * (1 - share) / spread * (size - 1) / size)
    pull = _Z**2 / size
    half = _Z * math.sqrt(share * (1 - share) / size + pull / (4 * size))
    low, high = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return max(0, low), min(1, high)
