"""Giving a new station its first model."""

import hashlib
import uuid
from dataclasses import replace
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.models.assembly import assemble, read_start
from edge_agoe.models.detector_files import is_one_class
from edge_agoe.models.manifest import MIN_INPUT_SIZE, Manifest
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.predict.retention import essential_files, prune
from edge_agoe.records.names import as_text
from edge_agoe.setup.detector_choice import choose_detector, install_detector
from edge_agoe.setup.teacher_choice import choose_teacher, install_teacher
from edge_agoe.station.files import StateFiles
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.models import Models


def initialise(station: Station, input_size: int = 0) -> bool:
    """True if the station is new. One that exists is left as it is, but for the models named.

    `input_size` overrides the manifest's, and the user's setting overrides both.
    """
    store, settings = station.store, station.settings
    with station.files.trainer_lock():
        if store.models.exist():
            _check_same_start(store.models, settings)
            if settings.detector:
                install_detector(store, station.files.models, choose_detector(settings.detector))
            if settings.teacher_choice:
                file = store.detections.detector()
                one_class = bool(file and is_one_class(station.files.models.get(file.onnx)))
                teacher = choose_teacher(settings, is_new=False, one_class_detector=one_class)
                install_teacher(store, station.files, settings, teacher)
                prune(store, station.files, settings.models_within_budget)
            return False
        if 0 < (input_size := settings.input_size or input_size) < MIN_INPUT_SIZE:
            raise Refusal(f"input_size must be {MIN_INPUT_SIZE} or more, not {input_size}.")
        start = read_start(Path(settings.weights) if settings.weights else None, settings.backbone)
        manifest = replace(start.manifest, input_size=input_size or start.manifest.input_size)
        detector = choose_detector(settings.detector)
        one_class = bool(detector.onnx and is_one_class(detector.onnx))
        teacher = choose_teacher(settings, is_new=True, one_class_detector=one_class)
        with store.transaction():  # so that a kill leaves no station without all its models
            start_from(store, station.files, settings, manifest, start.weights, start.source)
            install_detector(store, station.files.models, detector)
            install_teacher(store, station.files, settings, teacher)
    return True


def start_from(
    store: Store,
    files: StateFiles,
    settings: Settings,
    manifest: Manifest,
    weights: bytes,
    source: str,
) -> None:
    """Make these the starting weights, unless they are. The caller holds the trainer's lock."""
    name, models = files.models.put(weights, ".safetensors"), store.models
    if models.manifest.get() == manifest and models.frozen().weights == name:
        return
    onnx = assemble(manifest, weights, {}).onnx
    provider = OnnxEncoder(onnx, settings.provider, files.engines).provider
    onnx_name = files.models.put(onnx, ".onnx")
    with store.transaction():
        model = models.add(onnx_name, name, None)
        models.decide("initial", model.id, f"Starting weights: {as_text(source)}.")
        if not models.exist():
            store.metadata.station_id.set(str(uuid.uuid4()))
            store.rounds.seed.set(settings.seed)
        models.provider.set(provider)
        models.manifest.set(manifest)
    files.models.keep_spares(essential_files(store))


def _check_same_start(models: Models, settings: Settings) -> None:
    same = settings.backbone in ("", models.manifest.require().architecture)
    if same and settings.weights:
        given = read_start(Path(settings.weights), settings.backbone).weights
        same = models.frozen().weights.startswith(hashlib.sha256(given).hexdigest())
    if not same:
        raise Refusal(
            "This station started from other weights, and all that it has learned rests on them. "
            "For these weights, choose another --state."
        )
