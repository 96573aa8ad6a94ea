"""The gate, which decides whether another backbone or a fleet head is to serve."""

from dataclasses import asdict, dataclass, field
from typing import Any

from edge_agoe.learn.validation import Score, ValidationSet
from edge_agoe.models.heads.head import classes
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.online.paired import chance_of
from edge_agoe.online.sketch import Sketch
from edge_agoe.predict.fleet_head import fleet_head
from edge_agoe.store import Store
from edge_agoe.store.models import Model, Outcome

# Between embeddings of length √2. Rounding to float16 gives about 0.001; a faulty graph, about 1.
MAX_DISAGREEMENT = 0.02
# A backbone that is no better replaces the serving one this often at most.
MAX_CHANCE = 0.1

_WORSE_BRIER = "But its confidence was less trustworthy."
_ONE_SPECIES = "There is only one species to judge on."


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    winner: Model
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)
    fleet: Sketch | None = None  # the winner's fleet head, where the verdict changes what serves


def is_better(challenger: HeldOut, serving: HeldOut) -> bool:
    """It makes fewer errors by more than chance over events, and its Brier score is no worse."""
    is_sound = challenger.brier_scores().sum() <= serving.brier_scores().sum()
    return bool(is_sound) and _chance(challenger, serving) <= MAX_CHANCE


def judge(
    store: Store, validation: ValidationSet, candidate: Model, disagreement: float
) -> Verdict:
    """Compare the candidate, the serving backbone and the frozen one, each with its own head."""
    serving, frozen = store.models.serving(), store.models.frozen()
    figures = {"disagreement": disagreement} | validation.figures
    present = fleet_head(store, serving, validation.views)
    if validation.shortfall or not validation.has_head(present):
        return Verdict("refused", serving, validation.shortfall or _ONE_SPECIES, figures)
    roles = {"candidate": candidate, "serving": serving, "frozen": frozen}
    fleets = {model: validation.carry(present, serving, model) for model in set(roles.values())}
    said = {model: validation.predict(model, fleet) for model, fleet in fleets.items()}
    scores = {model: Score.of(held_out) for model, held_out in said.items()}
    figures |= {role: asdict(scores[model]) for role, model in roles.items()}
    figures["chance"] = _chance(said[candidate], said[serving])
    better = [model for model in (frozen, candidate) if is_better(said[model], said[serving])]
    winner = min(better, key=scores.__getitem__, default=serving)
    judged = candidate if winner == serving else winner
    ours, theirs = (int(said[model].errors().sum()) for model in (judged, serving))
    tally = (
        f"The {'candidate' if judged == candidate else 'starting backbone'} made {ours} errors and "
        f"the serving model {theirs}, in {len(said[serving].examples)} frames of "
        f"{figures['events']} held-out events."
    )
    if winner == serving:
        doubt = "That could be chance." if figures["chance"] > MAX_CHANCE else _WORSE_BRIER
        return Verdict("refused", serving, f"{tally} {doubt}" if ours < theirs else tally, figures)
    outcome: Outcome = "promoted" if winner == candidate else "reverted"
    return Verdict(outcome, winner, f"{tally} That is more than chance.", figures, fleets[winner])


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
    present = fleet_head(store, serving, validation.views)
    if validation.shortfall or not validation.has_head(fleet or present):
        reason = validation.shortfall or _ONE_SPECIES
        return Verdict("declined", serving, reason, validation.figures)
    fleet = fleet and fleet.with_views(validation.views)
    fleets = {
        model: validation.carry(fleet, offered, model)
        if fleet
        else validation.carry(present, serving, model)
        for model in (serving, offered)
    }
    scores = {model: Score.of(validation.predict(model, each)) for model, each in fleets.items()}
    # A station that knows one species gives that answer to everything, and is right of its labels.
    has_head = validation.has_head(present)
    baseline = Score.of(validation.predict(serving, present)) if has_head else Score(0, 0)
    winner = min(scores, key=scores.__getitem__)
    roles = {"offer": scores[offered], "merged": scores[serving], "serving": baseline}
    figures = validation.figures | {role: asdict(score) for role, score in roles.items()}
    new = set(classes(validation.memory, fleet)[0]) - set(classes(validation.memory, present)[0])
    if not (scores[winner] < baseline or (new and scores[winner].error <= baseline.error)):
        return Verdict("declined", serving, "The serving model did as well or better.", figures)
    if winner == serving:
        reason = "Its head did best, on the serving backbone."
        return Verdict("merged", winner, reason, figures, fleets[winner])
    return Verdict("adopted", winner, "It did best.", figures, fleets[winner])


def _chance(challenger: HeldOut, serving: HeldOut) -> float:
    return chance_of(serving.errors() - challenger.errors(), serving.events)
