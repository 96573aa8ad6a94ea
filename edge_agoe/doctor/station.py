"""The station itself: its database, its model files, one real inference, and its learning."""

import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from edge_agoe.doctor.device import check_clock
from edge_agoe.doctor.finding import Finding, failure, ok, refused, warning
from edge_agoe.doctor.software import REBUILD
from edge_agoe.errors import Refusal
from edge_agoe.governor.limits import Governor
from edge_agoe.models.model_files import HAS_TORCH
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.state import Station
from edge_agoe.store.models import ModelFile

RESTORE = "Stop the daemon, save what `edge-agoe export` can read, and use `edge-agoe restore`."

Loadable = tuple[ModelFile | None, Callable[[ModelFile], object]]


def check_station(station: Station, governor: Governor, *, can_infer: bool) -> Iterator[Finding]:
    store = station.store
    if fault := store.first_fault():
        yield failure("database", f"The database is damaged: {fault}.", RESTORE)
        return
    yield ok("database", f"It is whole, with {store.images.counts().images:,} images.")
    yield check_clock(store.images.last_arrival())
    yield (models := _check_models(station))
    if can_infer and models.level == "ok":
        yield from _check_inference(station)
        detector = [(store.detections.detector(), station.load_detector)]
        yield _check_optional("detector", detector, "{} runs.")
        second_look = [
            (store.second_look.teacher(), station.load_teacher),
            (store.second_look.people_detector(), station.load_detector),
            (store.zero_shot.file(), station.load_teacher),
        ]
        yield _check_optional("teacher", second_look, "The second look runs, with {}.")
    yield _check_learning(station, governor)


def _check_models(station: Station) -> Finding:
    models, files = station.store.models, station.files.models
    serving = models.serving()
    try:
        for model in {serving, models.frozen(), models.latest_candidate()}:
            files.get(model.onnx)
            files.get(model.weights)
    except DamagedFile as damage:
        remedy = "Copy it from a backup, or choose another model: `edge-agoe models rollback`."
        return failure("models", str(damage), remedy)
    detail = f"The files of model {serving.id}, and those that it trains from, are whole."
    return ok("models", detail)


def _check_inference(station: Station) -> Iterator[Finding]:
    """A stored image is embedded again, which shows a library or a GPU that has begun to err."""
    from edge_agoe.models.onnx_encoder import MAX_GPU_DISAGREEMENT, sample_image
    from edge_agoe.models.providers import CPU

    store, model = station.store, station.store.models.serving()
    try:
        encoder = station.load_encoder(model)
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
        use_cpu = "Set provider to cpu, and check the driver."
        yield failure("inference", detail, REBUILD if encoder.provider == CPU else use_cpu)
        return
    for cause in encoder.failures:
        yield warning("inference", cause, "Check the GPU's drivers and its free memory.")
    yield ok("inference", f"One image took {milliseconds:.0f} ms on {encoder.provider}.")


def _check_optional(flag: str, models: Iterable[Loadable], running: str) -> Finding:
    """Of the models that one flag of `init` gives. Loading one runs it once."""
    present = [(file, load) for file, load in models if file]
    if not present:
        return ok(flag, f"There is none. `edge-agoe init --{flag} default` adds one.")
    try:
        for file, load in present:
            load(file)
    except Refusal as refusal:
        return failure(flag, str(refusal), f"Give it again with `edge-agoe init --{flag}`.")
    return ok(flag, running.format(" and ".join(file.name for file, _ in present)))


def _check_learning(station: Station, governor: Governor) -> Finding:
    if died := station.store.rounds.trainer_failure.get():
        detail, _, remedy = died.partition(". ")
        return warning("learning", f"{detail}.", remedy)
    if not HAS_TORCH:
        return ok("learning", "Labels refit the head, and no rounds run.")
    if reason := governor.reason_to_wait():
        remedy = "If that lasts, mend the cause or change the setting."
        return warning("learning", f"A round would wait. {reason}", remedy)
    return ok("learning", "A round could start now.")
