"""Taking up a model that the fleet has published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from edge_agoe.errors import Refusal
from edge_agoe.station.learning import gate
from edge_agoe.station.learning.checkpoint import pack
from edge_agoe.station.model.creation import start_from
from edge_agoe.station.model.fleet_head import foreign_head, set_fleet_head
from edge_agoe.station.model.memory import replay_memory
from edge_agoe.station.state import Station
from edge_agoe.station.store import Store
from edge_agoe.station.store.models import Model
from edge_agoe.vision.assembly import assemble
from edge_agoe.vision.manifest import Manifest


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
class Ruling:
    offered: Model
    verdict: gate.Verdict
    rollback: int  # the latest, when the judging began
    title: str
    notes: Sequence[str]


def weigh(station: Station, published: Published) -> Ruling:
    """Put it to the gate. The caller holds the trainer's lock until it has called `enact`.

    A station with no labels has nothing that rests on its own start, and takes the published one.
    """
    store, files = station.store, station.model_files
    blank = not station.has_model or not replay_memory(station)
    manifest = published.manifest if blank else station.manifest
    try:
        built = assemble(manifest, published.base, published.tensors)
        if not built.disagreement <= gate.MAX_DISAGREEMENT:
            raise Refusal("ONNX Runtime and PyTorch disagree on it.")
        fleet = foreign_head(published.head, built.width) if published.head else None
    except Refusal as refusal:
        raise Unusable(str(refusal)) from refusal
    notes = []
    if fleet and manifest.input_size != published.manifest.input_size:
        fleet = None
        notes.append(f"Its head was left out: it is for {published.manifest.input_size} pixels.")
    if blank:
        start_from(station, manifest, published.base, published.title)
    names = (
        files.put(built.onnx, ".onnx"),
        files.put(pack(built.backbone.trained()), ".safetensors"),
    )
    rollback = store.models.latest_rollback()
    with store.transaction():
        offered = store.models.add(*names, None, published.origin)
    verdict = gate.judge_offer(station, offered, fleet)
    return Ruling(offered, verdict, rollback, published.title, notes)


def enact(store: Store, ruling: Ruling) -> gate.Verdict:
    """Inside a transaction. Returns the verdict as it is recorded."""
    verdict = ruling.verdict
    if store.models.latest_rollback() != ruling.rollback:
        verdict = gate.Verdict("declined", store.models.serving(), "A rollback came meanwhile.")
    reason = " ".join([f"{ruling.title}.", verdict.reason, *ruling.notes])
    if verdict.outcome != "declined":
        set_fleet_head(store, verdict.winner, verdict.fleet)
    store.models.decide(verdict.outcome, verdict.winner.id, reason, figures=verdict.figures)
    return replace(verdict, reason=reason)
