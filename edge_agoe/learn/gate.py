"""The gate, where later labels decide if a candidate or the frozen backbone is to serve."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from edge_agoe.accuracy.comparison import Comparison, Evidence, ScoredEvent, Scores
from edge_agoe.learn import agreement
from edge_agoe.learn.validation import ValidationSet
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.online.sketch import Sketch
from edge_agoe.predict.fleet_head import fleet_head, set_fleet_head
from edge_agoe.records.examples import Example
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.models import Model, Outcome

# Between embeddings of length √2. Rounding to float16 gives about 0.001; a faulty graph, about 1.
MAX_DISAGREEMENT = 0.02


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    winner: Model
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)
    fleet: Sketch | None = None  # the winner's fleet head, where the verdict changes what serves


def score(station: Station, fresh: Sequence[Example]) -> tuple[Evidence, Verdict | None]:
    """Add these labels to the evidence, before a round learns from them. It writes no decision."""
    store, validation = station.store, ValidationSet(station)
    serving, evidence = store.models.serving(), store.rounds.evidence()
    present = fleet_head(store, serving, validation.views)
    # An event counts once, though its labels may come in parts.
    counted = {each.event for each in validation.memory if not each.fresh and not each.machine}
    events = {each.event for each in fresh}.difference(counted)

    def fleet_of(model: Model) -> Sketch | None:
        return validation.carry(present, serving, model)

    predict = cache(lambda model: validation.predict(model, fleet_of(model), events))

    def scored(so_far: Comparison | None) -> Comparison | None:
        if not (so_far and events and validation.has_head(present)):
            return so_far
        contender = store.models.get(so_far.contender)
        trained = store.rounds.trained_events(contender)
        if not (new := events - trained):
            return so_far
        pairs = paired(predict(contender), predict(serving), new)
        used = trained | store.rounds.trained_events(serving) | {e.event for e in validation.memory}
        others = agreement.unlabelled_events(store, so_far.last_unlabelled, used)
        if others := others[: agreement.UNLABELLED_A_LABEL * len(pairs)]:
            known = validation.embeddings, validation.memory
            gains = agreement.expected_gains(store, *known, (contender, serving), [*pairs, *others])
            for event, correction in agreement.corrections(gains, list(pairs), others).items():
                pairs[event] = pairs[event]._replace(correction=correction)
            so_far = replace(so_far, last_unlabelled=others[-1])
        return so_far.after(list(pairs.values()))

    evidence = Evidence(scored(evidence.candidate), scored(evidence.frozen))

    def verdict(outcome: Outcome, won: Comparison, role: str, subject: str) -> Verdict:
        winner, reason = store.models.get(won.contender), won.tally(subject)
        reason += " That is more than chance."
        return Verdict(outcome, winner, reason, won.figures(role), fleet_of(winner))

    if evidence.frozen and evidence.frozen.is_won:
        return evidence, verdict("reverted", evidence.frozen, "frozen", "the starting backbone")
    if evidence.candidate and evidence.candidate.is_won and not _would_lose(store):
        return evidence, verdict("promoted", evidence.candidate, "candidate", "the candidate")
    return evidence, None


def _would_lose(store: Store) -> list[str]:
    """The species that only the fleet has labelled. No other backbone has embeddings of them."""
    fleet = fleet_head(store, store.models.serving())
    return sorted(set(fleet.counts if fleet else ()).difference(store.labels.species_counts()))


def paired(contender: HeldOut, serving: HeldOut, events: Collection[int]) -> dict[int, ScoredEvent]:
    """Those of these events that both have predicted."""
    both = {e.label for e in contender.examples}.intersection(e.label for e in serving.examples)
    ours, theirs = contender.of_labels(both), serving.of_labels(both)
    sums = [np.stack([each.errors(), each.brier_scores()], axis=1) for each in (ours, theirs)]
    scored = {}
    for event in sorted(events):
        if (own := ours.events == event).any():
            contenders, servings = (Scores(*each[own].sum(axis=0).tolist()) for each in sums)
            scored[event] = ScoredEvent(int(own.sum()), contenders, servings)
    return scored


def record(store: Store, evidence: Evidence, verdict: Verdict | None) -> None:
    """Inside a transaction."""
    store.rounds.of_candidate.set(None if verdict else evidence.candidate)
    store.rounds.of_frozen.set(None if verdict else evidence.frozen)
    if verdict:
        set_fleet_head(store, verdict.winner, verdict.fleet)
        candidate = verdict.winner.id if verdict.outcome == "promoted" else None
        store.models.decide(
            verdict.outcome, verdict.winner.id, verdict.reason, candidate, verdict.figures
        )


def admit(store: Store, candidate: Model, disagreement: float) -> None:
    """Inside a transaction. It takes the last candidate's place in the shadow."""
    evidence, serving = store.rounds.evidence(), store.models.serving().id
    if last := evidence.candidate:
        doubt = " That could be chance." * (last.errors[0] < last.errors[1])
        if last.is_won and (lost := _would_lose(store)):
            doubt = (
                f" But it would lose {len(lost)} species that only the fleet has seen, such as "
                f"{lost[0]}. `edge-agoe models drop-fleet-head` gives those up."
            )
        reason, figures = last.tally("the candidate") + doubt, last.figures("candidate")
        store.models.decide("refused", serving, reason, last.contender, figures)
    store.rounds.of_candidate.set(last and last.passed_to(candidate.id))
    store.rounds.of_frozen.set(
        evidence.frozen and evidence.frozen.passed_to(evidence.frozen.contender)
    )
    reason = "Later labels will score it against the serving model."
    store.models.decide("shadow", serving, reason, candidate.id, {"disagreement": disagreement})
