"""The gate: a backbone or a fleet head serves only if it is no worse than the alternatives."""

from dataclasses import asdict, dataclass, field
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np

from edge_agoe.inference.head import classes
from edge_agoe.online.ridge import Regression, softmax
from edge_agoe.online.sketch import Sketch
from edge_agoe.serving.embeddings import EmbeddingCache
from edge_agoe.serving.fleet_head import fleet_head
from edge_agoe.serving.memory import replay_memory
from edge_agoe.store import Store
from edge_agoe.store.models import Model, Outcome

# Between embeddings of length √2. Rounding to float16 gives about 0.001; a faulty graph, about 1.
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
    fleet: Sketch | None = None  # the winner's fleet head, where the verdict changes what serves


class ValidationSet:
    """The labelled events that no round has trained on."""

    def __init__(self, store: Store, capacity: int, embeddings: EmbeddingCache) -> None:
        self.memory = replay_memory(store, capacity)
        trained = store.rounds.trained_events()
        self._events = np.array([example.event for example in self.memory])
        self._judged = ~np.isin(self._events, list(trained))
        self.figures: dict[str, Any] = {
            "frames": int(self._judged.sum()),
            "events": len(set(self._events[self._judged])),
            "machine_frames": sum(each.machine for each in compress(self.memory, self._judged)),
        }

        self.views = embeddings.views
        self._features = cache(partial(embeddings.of_examples, examples=self.memory))

    @property
    def shortfall(self) -> str | None:
        if (events := self.figures["events"]) < MIN_EVENTS:
            return f"Too few held-out events to judge on: {events} of {MIN_EVENTS}."
        return None

    def carry(self, fleet: Sketch | None, source: Model, target: Model) -> Sketch | None:
        """Without this, a new backbone would lose the species that only the fleet has seen."""
        if fleet is None or source == target:
            return fleet
        return fleet.carried(self._features(source), self._features(target))

    def score(self, model: Model, fleet: Sketch | None) -> Score:
        """Each judged event is predicted by a head fitted on all the other events."""
        species, targets = classes(self.memory, fleet)
        more = fleet.among(species) if fleet else None
        regression = Regression(self._features(model), targets, len(species), more)
        logits = regression.left_out_logits(self._events, self._judged)
        probabilities, truth = softmax(logits), targets[self._judged]
        return Score(
            error=float(np.mean(probabilities.argmax(axis=1) != truth)),
            brier=float(np.square(probabilities - np.eye(len(species))[truth]).sum(axis=1).mean()),
        )


def judge(
    store: Store, validation: ValidationSet, candidate: Model, disagreement: float
) -> Verdict:
    """Compare the candidate, the serving backbone and the frozen one, each with its own head."""
    serving, frozen = store.models.serving(), store.models.frozen()
    figures = {"disagreement": disagreement} | validation.figures
    if validation.shortfall:
        return Verdict("refused", serving, validation.shortfall, figures)
    fleets = {
        model: validation.carry(fleet_head(store, serving, validation.views), serving, model)
        for model in (candidate, serving, frozen)
    }
    scores = {model: validation.score(model, fleet) for model, fleet in fleets.items()}
    roles = {"candidate": candidate, "serving": serving, "frozen": frozen}
    figures |= {role: asdict(scores[model]) for role, model in roles.items()}
    winner = min(scores, key=scores.__getitem__)
    if winner == serving:
        return Verdict("refused", winner, "The serving model did better.", figures)
    if winner == candidate:
        return Verdict("promoted", winner, "The candidate did best.", figures, fleets[winner])
    return Verdict("reverted", winner, "The frozen backbone did best.", figures, fleets[winner])


def judge_offer(
    store: Store, validation: ValidationSet, offered: Model, fleet: Sketch | None
) -> Verdict:
    """Compare the serving model with the offer, and with the offer's head on the serving backbone.

    An offer that brings new species needs only to make no more errors. It could seldom win on the
    Brier score, as it keeps some probability for species that these labels never show.
    """
    serving = store.models.serving()
    if not validation.memory:
        outcome: Outcome = "merged" if offered == serving else "adopted"
        return Verdict(outcome, offered, "There are no labels to judge by.", fleet=fleet)
    if validation.shortfall:
        return Verdict("declined", serving, validation.shortfall, validation.figures)
    present = fleet_head(store, serving, validation.views)
    fleet = fleet and fleet.with_views(validation.views)
    fleets = {
        model: validation.carry(fleet, offered, model)
        if fleet
        else validation.carry(present, serving, model)
        for model in (serving, offered)
    }
    scores = {model: validation.score(model, sketch) for model, sketch in fleets.items()}
    baseline, winner = validation.score(serving, present), min(scores, key=scores.__getitem__)
    roles = {"offer": scores[offered], "merged": scores[serving], "serving": baseline}
    figures = validation.figures | {role: asdict(score) for role, score in roles.items()}
    new = set(classes(validation.memory, fleet)[0]) - set(classes(validation.memory, present)[0])
    if not (scores[winner] < baseline or (new and scores[winner].error <= baseline.error)):
        return Verdict("declined", serving, "The serving model did as well or better.", figures)
    if winner == serving:
        reason = "Its head did best, on the serving backbone."
        return Verdict("merged", winner, reason, figures, fleets[winner])
    return Verdict("adopted", winner, "It did best.", figures, fleets[winner])
