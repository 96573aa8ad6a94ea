"""Giving a station its detector, or another one, or none."""

import logging
from dataclasses import dataclass
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.models.detector_files import DEFAULT_NAME, default_detector, read_detector
from edge_agoe.models.installation import HAS_TORCH
from edge_agoe.predict.retention import essential_files
from edge_agoe.records.names import as_text
from edge_agoe.station.file_store import FileStore
from edge_agoe.store import Store
from edge_agoe.store.models import ModelFile

log = logging.getLogger(__name__)

DEFAULT, NONE = "default", "none"


@dataclass(frozen=True)
class DetectorChoice:
    setting: str
    name: str = ""
    onnx: bytes | None = None


def choose_detector(setting: str) -> DetectorChoice:
    """With no `setting`, it is the default if that can be had. One that is named must be there."""
    if setting.lower() == NONE:
        return DetectorChoice(setting)
    if setting.lower() not in ("", DEFAULT):
        return DetectorChoice(setting, as_text(Path(setting).name), read_detector(Path(setting)))
    try:
        return DetectorChoice(setting, DEFAULT_NAME, default_detector())
    except Refusal as cause:
        message = f"The default detector is not available. {cause} {how_to_add('detector')}"
        if setting:
            raise Refusal(message) from cause
        log.warning("%s Until then, whole frames are classified.", message)
        return DetectorChoice(setting)


def how_to_add(role: str) -> str:
    flag = "--" + role.replace(" ", "-")
    online = f"{flag} default`, or offline with `" if HAS_TORCH else ""
    return f"Add it later with `edge-agoe init {online}{flag} FILE`."


def install_detector(store: Store, files: FileStore, choice: DetectorChoice) -> None:
    """The caller holds the trainer's lock."""
    file = ModelFile(files.put(choice.onnx, ".onnx"), choice.name) if choice.onnx else None
    with store.transaction():
        store.detections.set_detector(file)
        store.detections.setting.set(as_text(choice.setting))
        if file and not store.detections.unseen_labelled(file.onnx):
            store.detections.use_crops()
    files.keep_spares(essential_files(store))
