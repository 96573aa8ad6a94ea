"""Adopting a model that the fleet has published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from edge_agoe.errors import Refusal
from edge_agoe.formats.head_file import unpack_remote_head
from edge_agoe.learn import gate
from edge_agoe.learn.validation import ValidationSet
from edge_agoe.models.assembly import Start, assemble
from edge_agoe.models.manifest import Manifest
from edge_agoe.predict.fleet_head import set_fleet_head
from edge_agoe.setup.initialisation import start_from
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.models import Model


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
    verdict = gate.judge_offer(store, ValidationSet(station), offered, fleet)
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
