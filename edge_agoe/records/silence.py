"""Telling a camera that had stopped, or whose card is missing, from one that was only quiet."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise

LEAST_NIGHTS = 7
CHANCE = 0.01


def is_silence(nights: float, deployed: float, cards: Sequence[Sequence[date]]) -> bool:
    """Whether so many of its nights with no picture are too many for this camera.

    `cards` has each card's days with a picture. Days count, and not pictures, which come in bursts.
    Animals also come in spells, so the longest quiet that ended in a picture is a second measure.
    """
    quiet = max(((b - a).days for days in cards for a, b in pairwise(days)), default=0)
    if nights < LEAST_NIGHTS or nights <= 2 * quiet:
        return False
    # The chance that all those days would miss these nights, if they fell at random.
    return (1 - nights / deployed) ** len(set().union(*cards)) < CHANCE
