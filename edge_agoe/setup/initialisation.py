"""Giving a new station its first model."""

import hashlib
import uuid
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats.species_list import read_species_list
from edge_agoe.models.assembly import Start, assemble, read_start
from edge_agoe.models.manifest import MIN_INPUT_SIZE
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.predict.retention import essential_files, prune
from edge_agoe.records.names import as_text
from edge_agoe.setup.choices import install, read_choices
from edge_agoe.setup.default_models import fetch_lacking, notice
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station
from edge_agoe.store.models import DETECTOR, TEACHER, Models


def initialise(station: Station, input_size: int = 0, *, is_plain: bool = False) -> bool:
    """True if the station is new. One that exists gets the models named, and those that it lacks.

    `input_size` overrides the manifest's, and the user's setting overrides both. `is_plain` says
    that no flag named a model, as when the daemon tries again for those that are lacking.
    """
    settings, is_new = station.settings, not station.store.models.exist()
    named = settings.weights, settings.backbone, settings.detector, settings.teacher_choice
    is_retry = is_plain and station.store.models.lacking.get() and not station.has_new_choice()
    listed = settings.species and not is_retry and read_species_list(Path(settings.species))
    if is_new or ((any(named) or settings.image_text) and not is_retry):
        is_new = _apply_settings(station, _start(settings, input_size) if is_new else None)
    if listed:
        station.store.metadata.list_species(*listed)
    fetch_lacking(station)
    return is_new


def _start(settings: Settings, input_size: int) -> Start:
    if 0 < (input_size := settings.input_size or input_size) < MIN_INPUT_SIZE:
        raise Refusal(f"input_size must be {MIN_INPUT_SIZE} or more, not {input_size}.")
    start = read_start(Path(settings.weights) if settings.weights else None, settings.backbone)
    manifest = replace(start.manifest, input_size=input_size or start.manifest.input_size)
    return replace(start, manifest=manifest)


def _apply_settings(station: Station, start: Start | None) -> bool:
    """A model that is named must work, or nothing changes. True if it made the station."""
    store, files, settings = station.store, station.files, station.settings
    choices = read_choices(settings)
    with files.trainer_lock():
        is_new = not store.models.exist()  # another process may have made it meanwhile
        if not is_new:
            _check_same_start(store.models, settings)
        # A kill must leave no new station without the models named, or the list of those to come.
        with store.transaction() if is_new else nullcontext():
            if start and is_new:
                start_from(station, start)
                for role in (DETECTOR, TEACHER):
                    store.models.note_lacking(role, notice(role))
            for choice in choices:
                install(store, files.models, choice)
        if settings.detector:
            store.detections.setting.set(as_text(settings.detector))
        if settings.teacher_choice:
            store.second_look.setting.set(settings.teacher_choice)
        prune(store, files, settings.models_within_budget)
    return is_new


def start_from(station: Station, start: Start) -> None:
    """Make these the starting weights, unless they are. The caller holds the trainer's lock."""
    store, files, settings = station.store, station.files, station.settings
    manifest, weights = start.manifest, start.weights
    name, models = files.models.put(weights, ".safetensors"), store.models
    if models.manifest.get() == manifest and models.frozen().weights == name:
        return
    onnx = assemble(manifest, weights, {}).onnx
    provider = OnnxEncoder(onnx, settings.provider, files.engines).provider
    onnx_name = files.models.put(onnx, ".onnx")
    with store.transaction():
        model = models.add(onnx_name, name, None)
        models.decide("initial", model.id, f"Starting weights: {as_text(start.source)}.")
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
