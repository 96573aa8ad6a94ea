"""Giving a station its detector, or another one, or none."""

from dataclasses import dataclass
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.models.detector_files import (
    DEFAULT_NAME,
    as_detector,
    default_checkpoint,
    read_detector,
)
from edge_agoe.models.installation import require_torch_to_convert
from edge_agoe.predict.retention import essential_files
from edge_agoe.records.names import as_text
from edge_agoe.station.file_store import FileStore
from edge_agoe.store import Store
from edge_agoe.store.models import DETECTOR, ModelFile

DEFAULT, NONE = "default", "none"


@dataclass(frozen=True)
class DetectorChoice:
    setting: str
    name: str = ""
    onnx: bytes | None = None


def choose_detector(setting: str) -> DetectorChoice:
    if setting.lower() in ("", NONE):
        return DetectorChoice(setting)
    if setting.lower() != DEFAULT:
        return DetectorChoice(setting, Path(setting).name, read_detector(Path(setting)))
    try:
        require_torch_to_convert()
        return DetectorChoice(setting, DEFAULT_NAME, as_detector(default_checkpoint()))
    except Refusal as cause:
        raise Refusal(f"The default detector is not available. {cause}") from cause


def stored(files: FileStore, name: str, onnx: bytes | None) -> ModelFile | None:
    return ModelFile(files.put(onnx, ".onnx"), as_text(name)) if onnx else None


def install_detector(store: Store, files: FileStore, choice: DetectorChoice) -> None:
    """The caller holds the trainer's lock."""
    file = stored(files, choice.name, choice.onnx)
    with store.transaction():
        store.detections.set_detector(file)
        store.detections.setting.set(as_text(choice.setting))
        store.models.note_lacking(DETECTOR, None)
        if file and not store.detections.unseen_labelled(file.onnx):
            store.detections.use_crops()
    files.keep_spares(essential_files(store))
