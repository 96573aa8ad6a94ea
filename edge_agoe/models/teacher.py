"""What the program needs of a teacher, and what it reads from a teacher's output."""

import math
from typing import Protocol

import numpy as np

from edge_agoe.models.encoder import EMBEDDING_TYPE
from edge_agoe.online.ridge import Floats, softmax
from edge_agoe.online.views import unit_length

_LEAST_PROBABILITY = 1e-9


class Teacher(Protocol):
    """Any number of threads may use one."""

    side: int  # of the square that a crop is stretched to

    def run(self, jpeg: bytes, *, is_crop: bool) -> Floats: ...


def as_embedding(output: Floats) -> Floats:
    """As long as a backbone's. A classifier's logits serve too: they are linear in its features."""
    logits = _logits(output)
    return (math.sqrt(2) * unit_length(logits - logits.mean())).astype(EMBEDDING_TYPE)


def as_probabilities(output: Floats) -> Floats:
    return softmax(_logits(output))


def _logits(output: Floats) -> Floats:
    """Some classifiers end in a softmax, and others just before it."""
    is_softmax = output.min() >= 0 and abs(output.sum() - 1) < 0.01
    return np.log(output.clip(min=_LEAST_PROBABILITY)) if is_softmax else output
