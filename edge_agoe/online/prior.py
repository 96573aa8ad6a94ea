"""Class priors, and the reweighting of a classifier from one prior to another (Eq. 3)."""

import numpy as np

from edge_agoe.online.ridge import Floats, Integers


def smoothed_prior(targets: Integers, classes: int) -> Floats:
    """Class frequencies with one count added to each, because a small batch misses classes."""
    counts = np.bincount(targets, minlength=classes) + 1.0
    prior: Floats = counts / counts.sum()
    return prior


def logit_shift(current: Floats, fitted: Floats) -> Floats:
    """Added to logits, this multiplies class j's probability by current[j] / fitted[j].

    The softmax that follows is Eq. 3's normaliser.
    """
    shift: Floats = np.log(current) - np.log(fitted)
    return shift
