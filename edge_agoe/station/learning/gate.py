"""The gate: a candidate serves only if it is faithful to PyTorch, and no worse than its rivals."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from edge_agoe.online.ridge import leave_group_out_logits, softmax
from edge_agoe.station.embedder import Embedder
from edge_agoe.station.memory import classes, replay_memory
from edge_agoe.station.state import Station
from edge_agoe.station.store.labels import Example
from edge_agoe.station.store.models import Model, Outcome

# Between embeddings of length √2. Rounding gives about 1e-6 on a CPU; a faulty export, about 1.
MAX_DISAGREEMENT = 0.02
MIN_EVENTS = 2


@dataclass(frozen=True, order=True)
class Score:
    """Lower is better. The Brier score settles equal errors."""

    error: float
    brier: float


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    winner: Model
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


def judge(station: Station, candidate: Model, disagreement: float) -> Verdict:
    """Compare the candidate, the serving backbone and the frozen one, each with its own head."""
    store = station.store
    serving, frozen = store.models.serving(), store.models.frozen()
    memory = replay_memory(station)
    trained = store.rounds.trained_events()
    unseen = [example for example in memory if example.event not in trained]
    events = {example.event for example in unseen}
    figures: dict[str, Any] = {
        "disagreement": disagreement,
        "frames": len(unseen),
        "events": len(events),
    }
    if len(events) < MIN_EVENTS:
        reason = f"Too few held-out events to judge on: {len(events)} of {MIN_EVENTS}."
        return Verdict("refused", serving, reason, figures)
    scores = {
        model: _score(Embedder(station, model), memory, events)
        for model in dict.fromkeys([candidate, serving, frozen])
    }
    roles = {"candidate": candidate, "serving": serving, "frozen": frozen}
    figures |= {role: asdict(scores[model]) for role, model in roles.items()}
    winner = min(scores, key=scores.__getitem__)
    if winner == serving:
        return Verdict("refused", winner, "The serving model did better.", figures)
    if winner == candidate:
        return Verdict("promoted", winner, "The candidate did best.", figures)
    return Verdict("reverted", winner, "The frozen backbone did best.", figures)


def _score(embedder: Embedder, memory: Sequence[Example], judged: set[int]) -> Score:
    """Each judged event is predicted by a head fitted on all the other events."""
    species, targets = classes(memory)
    events = np.array([example.event for example in memory])
    scored = np.isin(events, list(judged))
    features = embedder.of([example.image for example in memory])
    probabilities = softmax(leave_group_out_logits(features, targets, len(species), events, scored))
    truth = targets[scored]
    return Score(
        error=float(np.mean(probabilities.argmax(axis=1) != truth)),
        brier=float(np.square(probabilities - np.eye(len(species))[truth]).sum(axis=1).mean()),
    )
