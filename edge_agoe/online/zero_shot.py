"""A prior for the head from species' names, before any image has a label.

An image-text model scores some of the site's crops against each name. The soft answers become rows
of the regression. A head fitted on them makes fewer errors than the scores do, because it averages
over crops that look alike. Training it again on its own answers gained nothing.
"""

from collections.abc import Sequence

import numpy as np

from edge_agoe.online.ridge import Equations, Floats, softmax, with_constant
from edge_agoe.online.sketch import Sketch

# Half of SigLIP 2's own scale, since it is far too sure of small, grey crops.
_SHARPNESS = 56.0
# Some names score high on anything that a site's cameras see. Only this share of a name's mean is
# taken off, because the rest may say that the species is common.
_BIAS = 0.5
_ROW_WEIGHT = 0.5  # where a label's is 1
_HALVING_EVENTS = 50  # so many labelled events halve that
_MOST_NAMES = 100  # a head's work grows with its classes, and the others are all but never given


def soft_answers(similarities: Floats, names: Sequence[str]) -> tuple[Floats, list[str]]:
    """From cosines, crops × names, to probabilities for the names that get the most."""
    answers = softmax(_SHARPNESS * (similarities - _BIAS * similarities.mean(axis=0)))
    kept = np.sort(np.argsort(-answers.sum(axis=0), kind="stable")[:_MOST_NAMES])
    return answers[:, kept], [names[column] for column in kept]


def as_sketch(
    features: Floats, answers: Floats, names: Sequence[str], labelled_events: int
) -> Sketch:
    """The features have both views. The rows fade as labels come, but no name is ever ruled out."""
    weight = _ROW_WEIGHT * _HALVING_EVENTS / (_HALVING_EVENTS + labelled_events)
    counts = np.ceil(weight * answers.sum(axis=0)).clip(min=1).astype(int).tolist()
    rows = Equations(weight**0.5 * with_constant(features), weight**0.5 * answers)
    return Sketch(dict(zip(names, counts, strict=True)), rows, views=2)
