"""From a head's outputs to honest probabilities, by six weights fitted on held-out frames.

The outcomes are the classes and one more, the last: a class that has no label yet. Without it, a
model is sure of itself exactly when a new animal walks by.
"""

from dataclasses import dataclass

import numpy as np

from edge_agoe.online.ridge import LOGIT_SCALE, Floats, Integers, log_softmax

# One for each cue of `Evidence.cues`. Few labels leave them near here.
_USUAL = np.array([6.0, 2.0, 1.0, -1.0, 1.0, 1.0])
_PULL = 0.3
# So that wrong labels cannot turn the head upside down, and a clear frame outweighs its event.
_LEAST = np.array([1.0, 0.0, 0.0, -np.inf, 0.0, 0.0])
_UNSEEN = -50.0
_NEWTON_STEPS = 20


@dataclass(frozen=True)
class Evidence:
    """A row for each frame."""

    logits: Floats
    context: Floats  # from `event_context`
    counts: Floats  # of each class's labels, in the head that gave the logits
    novelty: Floats
    detector: Floats | float = 0.0  # its evidence for each class

    def cues(self) -> Floats:
        """Frames × outcomes × cues."""
        outputs = self.logits / LOGIT_SCALE
        # Ridge regression shrinks a class's outputs the more, the fewer labels it has.
        rarity = np.log(self.counts.max(axis=-1, keepdims=True) / np.maximum(self.counts, 1))
        cues = np.zeros((len(outputs), outputs.shape[1] + 1, len(_USUAL)))
        cues[:, :-1, 0] = outputs
        cues[:, :-1, 1] = outputs + self.context
        cues[:, :-1, 2] = outputs * rarity
        cues[:, -1, 3] = 1
        cues[:, -1, 4] = self.novelty
        cues[:, :-1, 5] = self.detector
        return cues

    def offsets(self) -> Floats:
        """These rule out a class that the head had no label for."""
        unseen = np.broadcast_to(np.where(self.counts > 0, 0, _UNSEEN), self.logits.shape)
        return np.pad(unseen, ((0, 0), (0, 1)))


def event_context(earlier_logits: Floats, background: int | None, *, crops: bool = False) -> Floats:
    """How far each class trails the one that an event's earlier frames showed.

    An event says which animal is about, and not whether it is still in view. So the `background`
    class never trails, and neither does the leading animal.

    Whole frames of one event are nearly the same, so they are averaged. Its `crops` show the animal
    in different poses, so their evidence grows with the root of their number.
    """
    animals = np.arange(earlier_logits.shape[1]) != background
    if not len(earlier_logits):
        return np.zeros(len(animals))
    outputs = earlier_logits / LOGIT_SCALE
    if crops:
        shown = 1 - outputs[:, ~animals].sum(axis=1).clip(0, 1)
        seen = shown @ outputs / np.sqrt(1 + shown.sum())
    else:
        seen = np.maximum(outputs, 0).mean(axis=0)
    trail = np.where(animals, seen - seen[animals].max(), 0)
    return trail.clip(min=-1) if crops else trail  # so that a clear frame still outweighs them


@dataclass(frozen=True)
class Calibration:
    weights: Floats

    def log_probabilities(self, evidence: Evidence) -> Floats:
        return log_softmax(evidence.cues() @ self.weights + evidence.offsets())


USUAL = Calibration(_USUAL)


def fit_calibration(evidence: Evidence, outcomes: Integers, importance: Floats) -> Calibration:
    """The most probable weights within their bounds, by projected Newton steps. It is convex.

    Importing SciPy's optimisers would take the watcher past its memory aim.
    """
    cues, offsets, rows = evidence.cues(), evidence.offsets(), np.arange(len(outcomes))

    def loss(weights: Floats) -> float:
        logs = log_softmax(cues @ weights + offsets)[rows, outcomes]
        return float(_PULL / 2 * np.square(weights - _USUAL).sum() - importance @ logs)

    weights = _USUAL
    for _ in range(_NEWTON_STEPS):
        probabilities = np.exp(log_softmax(cues @ weights + offsets))
        centred = cues - np.einsum("no,noc->nc", probabilities, cues)[:, None]
        gradient = _PULL * (weights - _USUAL) - importance @ centred[rows, outcomes]
        free = (weights > _LEAST) | (gradient < 0)
        if np.abs(gradient[free]).max() < 1e-3:
            break
        spread = centred[..., free] * np.sqrt(importance[:, None] * probabilities)[..., None]
        hessian = np.tensordot(spread, spread, ((0, 1), (0, 1))) + _PULL * np.eye(free.sum())
        step = np.zeros_like(weights)
        step[free] = np.linalg.solve(hessian, gradient[free])
        trials = (np.maximum(weights - step / 2**halvings, _LEAST) for halvings in range(12))
        before = loss(weights)
        weights = next((trial for trial in trials if loss(trial) < before), weights)
    return Calibration(weights)


def calibration_error(confidences: Floats, right: Floats, bins: int = 15) -> float:
    """The expected calibration error: the gap between confidence and accuracy, in equal bins."""
    places = np.minimum(confidences * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(places, confidences - right)).sum() / max(len(places), 1))


def event_weights(events: Integers) -> Floats:
    """For each frame. A long event says more than a short one, but its frames are much alike."""
    weights: Floats = np.bincount(events)[events] ** -0.5
    return weights
