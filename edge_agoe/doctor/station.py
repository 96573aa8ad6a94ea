"""The station itself: its database, its model files, one real inference, and its learning."""

import time
from collections.abc import Iterator

import numpy as np

from edge_agoe.doctor.finding import Finding, failure, ok, refused, warning
from edge_agoe.doctor.software import REBUILD
from edge_agoe.errors import Refusal
from edge_agoe.station.governor import TRAINER_FAILURE, obstacle
from edge_agoe.station.sensors import Sensors
from edge_agoe.station.state import Station
from edge_agoe.station.vault import DamagedFile

RESTORE = "Stop the daemon, save what `edge-agoe export` can read, and use `edge-agoe restore`."


def check_database(station: Station) -> Finding:
    if fault := station.store.first_fault():
        return failure("database", f"The database is damaged: {fault}.", RESTORE)
    return ok("database", f"It is whole, with {station.store.images.counts().images:,} images.")


def check_models(station: Station) -> Finding:
    models = station.store.models
    serving = models.serving()
    try:
        for model in {serving, models.frozen(), models.latest_export()}:
            station.model_files.get(model.onnx)
            station.model_files.get(model.weights)
    except DamagedFile as damage:
        remedy = "Copy it from a backup, or choose another model: `edge-agoe models rollback`."
        return failure("models", str(damage), remedy)
    return ok(
        "models", f"The files of model {serving.id}, and those that it trains from, are whole."
    )


def check_inference(station: Station) -> Iterator[Finding]:
    """A stored image is embedded again, which shows a library or a GPU that has begun to err."""
    from edge_agoe.station.model.embedder import open_runtime
    from edge_agoe.vision.providers import CPU
    from edge_agoe.vision.runtime import MAX_GPU_DISAGREEMENT, trial_card

    store, model = station.store, station.store.models.serving()
    try:
        runtime = open_runtime(station, model)
    except Refusal as refusal:
        yield refused("inference", refusal, REBUILD)
        return
    image = store.scores.latest_embedded(model.id)
    copy = store.copies.of(image) if image else trial_card()
    start = time.perf_counter()
    embedding = runtime.embed(copy)
    milliseconds = 1000 * (time.perf_counter() - start)
    stored = store.scores.embedding(model.id, image) if image else None
    distance = np.linalg.norm(embedding - (embedding if stored is None else stored))
    # Each of the two may be as far from the CPU's as a GPU is allowed to be.
    if not distance <= 2 * MAX_GPU_DISAGREEMENT:
        detail = f"{runtime.provider} does not give the stored answer: it is off by {distance:.3g}."
        remedy = (
            REBUILD if runtime.provider == CPU else "Set provider to cpu, and check the driver."
        )
        yield failure("inference", detail, remedy)
        return
    for setback in runtime.setbacks:
        yield warning("inference", setback, "Check the GPU's drivers and its free memory.")
    yield ok("inference", f"One image took {milliseconds:.0f} ms on {runtime.provider}.")


def check_learning(station: Station, sensors: Sensors) -> Finding:
    if died := station.store.facts.get(TRAINER_FAILURE):
        detail, _, remedy = died.partition(". ")
        return warning("learning", f"{detail}.", remedy)
    if reason := obstacle(station, sensors):
        remedy = "If that lasts, mend the cause or change the setting."
        return warning("learning", f"A round would wait. {reason}", remedy)
    return ok("learning", "A round could start now.")
