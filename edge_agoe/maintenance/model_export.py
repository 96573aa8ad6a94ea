"""A station's starting models as plain files, from which one with no PyTorch or network starts."""

from pathlib import Path

from edge_agoe.disk import write_durably
from edge_agoe.station.file_store import FileStore
from edge_agoe.store import Store


def export_models(store: Store, files: FileStore, folder: Path) -> dict[str, Path]:
    """Each file, by the flag of `init` that takes it."""
    roles = {
        "detector": store.detections.detector(),
        "teacher": store.second_look.teacher(),
        "people-detector": store.second_look.people_detector(),
    }
    names = {"weights": store.models.frozen().weights}
    names |= {role: file.onnx for role, file in roles.items() if file}
    written = {}
    for role, name in names.items():
        written[f"--{role}"] = path = folder / f"{role}{Path(name).suffix}"
        write_durably(path, files.get(name))
    return written
