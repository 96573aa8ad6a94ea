"""Packing a station's models for the outbox, and finding their files again. It needs no torch."""

import logging
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import safetensors.numpy

from edge_agoe.formats.head_file import pack_head
from edge_agoe.online.sketch import Sketch
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.memory import replay_memory
from edge_agoe.predict.retention import kept_models
from edge_agoe.protocol.documents import MAX_TEXT, File, Judgement, ModelManifest, Weights
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.models import Decision, Model
from edge_agoe.store.outbox import OutboxEntry

log = logging.getLogger(__name__)

# Unsent models outlive `kept_models`, up to this many. Then the oldest is given up.
MOST_ENTRIES = 20
_LINEAGE = 32


def fill_outbox(station: Station) -> None:
    """Every kept model that has served gets an entry, and the serving one a fresh head."""
    store = station.store
    if not store.models.exist():
        return
    versions = {entry.model: entry.head_version for entry in store.outbox.entries()}
    kept = kept_models(store.models, station.settings.models_within_budget)
    serving = store.models.serving().id
    served = [each.serving for each in store.models.since_start() if each.serving in kept]
    wanted = list(dict.fromkeys(reversed(served)))[:MOST_ENTRIES]
    frozen = store.models.frozen().id
    for id_ in reversed(wanted):
        outdated = id_ == serving and versions.get(id_) != store.heads.version()
        # The starting weights go with every model, and are a model only while they serve.
        if outdated or (id_ not in versions and id_ != frozen):
            try:
                enqueue(station, store.models.get(id_))
            except DamagedFile as damage:
                log.warning("%s Model %s cannot be sent.", damage, id_)
    _trim(store, wanted)
    _rebuild_without_people(station)


def _rebuild_without_people(station: Station) -> None:
    """A head that was packed before people were hidden has their embeddings in it."""
    store, hidden = station.store, station.people.hidden_species()
    for entry in reversed(store.outbox.entries()):
        is_named = not entry.sent or entry.model == store.models.serving().id
        if is_named and hidden & ModelManifest.model_validate_json(entry.manifest).species.keys():
            try:
                enqueue(station, store.models.get(entry.model))
            except DamagedFile:
                with store.transaction():
                    store.outbox.remove(entry.model)


def enqueue(station: Station, model: Model) -> None:
    """Put a model in the outbox, with the head that the present labels give it."""
    store = station.store
    version, hidden = store.heads.version(), station.people.hidden_species()
    memory = replay_memory(store, station.settings.memory_size)
    memory = [example for example in memory if example.species not in hidden]
    weights, _ = weight_files(station, model)
    sketch = None
    if memory:
        cache, names = EmbeddingCache(store, station.load_encoder), [e.species for e in memory]
        sketch = Sketch.of(cache.of_examples(model, memory), names, cache.views)
    head, fleet = pack_head(sketch) if sketch else None, store.heads.fleet_head(model.id)
    line = store.models.lineage()
    manifest = ModelManifest(
        key="0" * 64,
        id=model.id,
        weights=weights,
        head=File.of(head) if head else None,
        fleet_head=File.of(fleet) if fleet else None,
        species=dict(sketch.counts) if sketch else {},
        lineage=line[: line.index(model.id)][-_LINEAGE:] if model.id in line else [],
        judgement=_judgement(store.models.decisions(), model),
    )
    key = File.of(manifest.model_dump_json().encode()).sha256
    text = manifest.model_copy(update={"key": key}).model_dump_json()
    with store.transaction():
        store.outbox.put(OutboxEntry(model.id, version, key, text, head, fleet))


def weight_files(station: Station, model: Model) -> tuple[Weights, dict[File, bytes]]:
    models, files = station.store.models, station.files.models
    base, manifest = files.get(models.frozen().weights), models.manifest.require()
    starting = safetensors.numpy.load(base)
    tensors = {
        name: safetensors.numpy.save({name: _narrowest(values)})
        for name, values in sorted(safetensors.numpy.load(files.get(model.weights)).items())
        if name not in starting or not np.array_equal(values, starting[name])
    }
    weights = Weights(
        architecture=manifest.architecture,
        input_size=manifest.input_size,
        base=File.of(base),
        tensors={name: File.of(data) for name, data in tensors.items()},
    )
    return weights, dict(zip(weights.files(), [*tensors.values(), base], strict=True))


def local_files(station: Station, wanted: Collection[File]) -> dict[File, bytes]:
    """Those of these files that the outbox's models hold."""
    found: dict[File, bytes] = {}
    for entry in station.store.outbox.entries():
        held = {File.of(head): head for head in (entry.head, entry.fleet_head) if head}
        named = ModelManifest.model_validate_json(entry.manifest).weights.files()
        if any(file in wanted and file not in found for file in named):
            with suppress(DamagedFile):
                held |= weight_files(station, station.store.models.get(entry.model))[1]
        found |= {file: data for file, data in held.items() if file in wanted}
    return found


def _narrowest(values: np.ndarray) -> np.ndarray:
    """Candidates fit float16. Those from database formats 1 and 2 do not, and go as they are."""
    with np.errstate(over="ignore"):
        half = values.astype(np.float16)
    return half if np.array_equal(half, values) else values


def _judgement(decisions: list[Decision], model: Model) -> Judgement | None:
    """The gate's latest decision in its favour, or else the one that first made it serve."""
    served = [each for each in decisions if each.serving == model.id]
    won = [each for each in served if each.outcome in ("promoted", "reverted", "adopted", "merged")]
    for decision in won[-1:] or served[:1]:
        scores = {role: each for role, each in decision.figures.items() if isinstance(each, dict)}
        return Judgement(
            made_at=decision.made_at,
            round=decision.round,
            outcome=decision.outcome,
            reason=decision.reason[:MAX_TEXT],
            frames=decision.figures.get("frames"),
            events=decision.figures.get("events"),
            errors={role: round(score["error"], 4) for role, score in scores.items()},
            briers={role: round(score["brier"], 4) for role, score in scores.items()},
        )
    return None


def _trim(store: Store, wanted: Collection[str]) -> None:
    """A sent entry stays for as long as its model is kept, so that it is not sent again."""
    outbox = store.outbox
    with store.transaction():
        others = [entry for entry in outbox.entries() if entry.model not in wanted]
        staying = [entry for entry in others if not entry.sent][: MOST_ENTRIES - len(wanted)]
        for entry in others:
            if entry not in staying:
                outbox.remove(entry.model)
