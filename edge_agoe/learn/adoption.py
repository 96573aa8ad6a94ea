"""Adopting a model that the fleet has published."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from edge_agoe.errors import Refusal
from edge_agoe.formats.head_file import unpack_remote_head
from edge_agoe.learn import gate
from edge_agoe.learn.validation import Score, ValidationSet
from edge_agoe.models.assembly import Start, assemble
from edge_agoe.models.heads.head import classes
from edge_agoe.models.manifest import Manifest
from edge_agoe.online.sketch import Sketch
from edge_agoe.predict.fleet_head import fleet_head, set_fleet_head
from edge_agoe.setup.initialisation import start_from
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.models import Model, Outcome

_ONE_SPECIES = "There is only one species to judge on."


class Unusable(Refusal):
    """Its files came whole, so asking for them again would not help."""


@dataclass(frozen=True)
class Published:
    title: str
    origin: str  # the station that adapted it
    manifest: Manifest
    base: bytes
    tensors: Mapping[str, bytes]
    head: bytes | None


@dataclass(frozen=True)
class Evaluation:
    offered: Model
    verdict: gate.Verdict
    rollback: int  # the latest, when the judging began
    title: str
    notes: Sequence[str]


def evaluate(station: Station, published: Published) -> Evaluation:
    """Put it to the gate. The caller holds the trainer's lock until it has called `record`.

    A station with no labels has nothing to lose, so it takes the published starting weights too.
    """
    store, files = station.store, station.files
    blank = not store.labels.examples(with_copy=True)
    manifest = published.manifest if blank else store.models.manifest.require()
    try:
        built = assemble(manifest, published.base, published.tensors)
        if not built.disagreement <= gate.MAX_DISAGREEMENT:
            raise Refusal("ONNX Runtime and PyTorch disagree on it.")
        fleet = unpack_remote_head(published.head, built.width) if published.head else None
    except Refusal as refusal:
        raise Unusable(str(refusal)) from refusal
    notes = []
    if fleet and manifest.input_size != published.manifest.input_size:
        fleet = None
        notes.append(f"Its head was left out: it is for {published.manifest.input_size} pixels.")
    if blank:
        start_from(station, Start(manifest, published.base, published.title))
    rollback = store.models.latest_rollback()
    weights = files.models.put(built.trained, ".safetensors")
    # Weights that are here already stay one model, though another version made their ONNX file.
    offered = store.models.serving() if published.tensors else store.models.frozen()
    if published.tensors and offered.weights != weights:
        onnx = files.models.put(built.onnx, ".onnx")
        with store.transaction():
            offered = store.models.add(onnx, weights, None, published.origin)
    verdict = _judge(store, ValidationSet(station), offered, fleet)
    return Evaluation(offered, verdict, rollback, published.title, notes)


def record(store: Store, evaluation: Evaluation) -> gate.Verdict:
    """Inside a transaction. Returns the verdict as it is recorded."""
    verdict = evaluation.verdict
    if store.models.latest_rollback() != evaluation.rollback:
        verdict = gate.Verdict("declined", store.models.serving(), "A rollback came meanwhile.")
    reason = " ".join([f"{evaluation.title}.", verdict.reason, *evaluation.notes])
    if verdict.outcome != "declined":
        set_fleet_head(store, verdict.winner, verdict.fleet)
    store.models.decide(verdict.outcome, verdict.winner.id, reason, figures=verdict.figures)
    return replace(verdict, reason=reason)


def _judge(
    store: Store, validation: ValidationSet, offered: Model, fleet: Sketch | None
) -> gate.Verdict:
    """Compare the serving model with the offer, and with the offer's head on the serving backbone.

    An offer that brings new species needs only to make no more errors. It could seldom win on the
    Brier score, as it keeps some probability for species that these labels never show.
    """
    serving = store.models.serving()
    if not validation.memory:
        outcome: Outcome = "merged" if offered == serving else "adopted"
        return gate.Verdict(outcome, offered, "There are no labels to judge by.", fleet=fleet)
    # It has learned from the labels that would judge it, so it would win them back.
    if offered != serving and offered.round and offered.id in store.models.rolled_back():
        return gate.Verdict("declined", serving, "It is this station's own, and was rolled back.")
    present = fleet_head(store, serving, validation.views)
    if validation.shortfall or not validation.has_head(fleet or present):
        reason = validation.shortfall or _ONE_SPECIES
        return gate.Verdict("declined", serving, reason, validation.figures)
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
        return gate.Verdict(
            "declined", serving, "The serving model did as well or better.", figures
        )
    if winner == serving:
        reason = "Its head did best, on the serving backbone."
        return gate.Verdict("merged", winner, reason, figures, fleets[winner])
    return gate.Verdict("adopted", winner, "It did best.", figures, fleets[winner])
