"""The station itself: its database, its model files, one real inference, and its learning."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from edge_agoe.doctor.finding import Finding, failure, ok, refused, warning
from edge_agoe.doctor.software import REBUILD
from edge_agoe.errors import Refusal
from edge_agoe.governor.limits import Governor
from edge_agoe.models.detector import Detector
from edge_agoe.models.encoder import Encoder
from edge_agoe.models.installation import HAS_TORCH
from edge_agoe.station.file_store import DamagedFile, FileStore
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.models import Model, ModelFile, Models

RESTORE = "Stop the daemon, save what `edge-agoe export` can read, and use `edge-agoe restore`."


def check_database(store: Store) -> Finding:
    if fault := store.first_fault():
        return failure("database", f"The database is damaged: {fault}.", RESTORE)
    return ok("database", f"It is whole, with {store.images.counts().images:,} images.")


def check_models(models: Models, files: FileStore) -> Finding:
    serving = models.serving()
    try:
        for model in {serving, models.frozen(), models.latest_candidate()}:
            files.get(model.onnx)
            files.get(model.weights)
    except DamagedFile as damage:
        remedy = "Copy it from a backup, or choose another model: `edge-agoe models rollback`."
        return failure("models", str(damage), remedy)
    return ok(
        "models", f"The files of model {serving.id}, and those that it trains from, are whole."
    )


def check_inference(store: Store, load_encoder: Callable[[Model], Encoder]) -> Iterator[Finding]:
    """A stored image is embedded again, which shows a library or a GPU that has begun to err."""
    from edge_agoe.models.onnx_encoder import MAX_GPU_DISAGREEMENT, sample_image
    from edge_agoe.models.providers import CPU

    model = store.models.serving()
    try:
        encoder = load_encoder(model)
    except Refusal as refusal:
        yield refused("inference", refusal, REBUILD)
        return
    image = store.embeddings.latest_image(model.id)
    copy = store.copies.of(image) if image else sample_image()
    start = time.perf_counter()
    (embedding,) = encoder.embed([copy])
    milliseconds = 1000 * (time.perf_counter() - start)
    stored = store.embeddings.get(model.id, image) if image else None
    distance = np.linalg.norm(embedding - (embedding if stored is None else stored))
    # Each of the two may be as far from the CPU's as a GPU is allowed to be.
    if not distance <= 2 * MAX_GPU_DISAGREEMENT:
        detail = f"{encoder.provider} does not give the stored answer: it is off by {distance:.3g}."
        remedy = (
            REBUILD if encoder.provider == CPU else "Set provider to cpu, and check the driver."
        )
        yield failure("inference", detail, remedy)
        return
    for cause in encoder.failures:
        yield warning("inference", cause, "Check the GPU's drivers and its free memory.")
    yield ok("inference", f"One image took {milliseconds:.0f} ms on {encoder.provider}.")


def check_detector(store: Store, load_detector: Callable[[ModelFile], Detector]) -> Finding:
    """Loading it runs it once."""
    if not (file := store.detections.detector()):
        return ok("detector", "There is none. `edge-agoe init --detector default` adds one.")
    try:
        load_detector(file)
    except Refusal as refusal:
        return failure("detector", str(refusal), "Give it again with `edge-agoe init --detector`.")
    return ok("detector", f"{file.name} runs.")


def check_teacher(station: Station) -> Finding:
    """Loading each of the second look's models runs it once."""
    teacher, people = (
        station.store.second_look.teacher(),
        station.store.second_look.people_detector(),
    )
    try:
        for file, load in ((teacher, station.load_teacher), (people, station.load_detector)):
            if file:
                load(file)
    except Refusal as refusal:
        return failure("teacher", str(refusal), "Give it again with `edge-agoe init --teacher`.")
    if names := [each.name for each in (teacher, people) if each]:
        return ok("teacher", f"The second look runs, with {' and '.join(names)}.")
    return ok("teacher", "There is none. `edge-agoe init --teacher default` adds one.")


def check_learning(store: Store, governor: Governor) -> Finding:
    if died := store.rounds.trainer_failure.get():
        detail, _, remedy = died.partition(". ")
        return warning("learning", f"{detail}.", remedy)
    if not HAS_TORCH:
        return ok("learning", "Labels refit the head, and no rounds run.")
    if reason := governor.reason_to_wait():
        remedy = "If that lasts, mend the cause or change the setting."
        return warning("learning", f"A round would wait. {reason}", remedy)
    return ok("learning", "A round could start now.")
