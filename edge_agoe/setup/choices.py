"""The frozen models: reading the one chosen, and installing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats.class_names import read_class_names
from edge_agoe.models.detector_files import as_detector, default_checkpoint, read_detector
from edge_agoe.models.downloads import (
    DEFAULT_DETECTOR,
    DEFAULT_TEACHER,
    IMAGE_TEXT_MODEL,
    PEOPLE_DETECTOR,
    from_hub,
)
from edge_agoe.models.image_text_files import read_image_text, with_vectors
from edge_agoe.models.model_files import require_torch_to_convert
from edge_agoe.models.teacher_files import as_teacher, read_teacher
from edge_agoe.predict.retention import essential_files
from edge_agoe.records.names import as_text
from edge_agoe.station.file_store import FileStore
from edge_agoe.station.settings import Settings
from edge_agoe.store import Store
from edge_agoe.store.models import DETECTOR, IMAGE_TEXT, PEOPLE, TEACHER, ModelFile

_DEFAULT, _NONE = "default", "none"
_NAMES = {DETECTOR: DEFAULT_DETECTOR, TEACHER: DEFAULT_TEACHER, PEOPLE: PEOPLE_DETECTOR}


@dataclass(frozen=True)
class Choice:
    role: str
    name: str = ""
    onnx: bytes | None = None  # None where the role is to have no model
    class_names: list[list[str]] | None = None
    vectors: Mapping[str, bytes] = field(default_factory=dict)  # of an image-text model's names


def read_choices(settings: Settings) -> list[Choice]:
    """One for each role that the settings name."""
    if settings.teacher_labels and settings.teacher.lower() in ("", _DEFAULT, _NONE):
        raise Refusal("--teacher-labels needs --teacher FILE, the classifier that they belong to.")
    named = {
        DETECTOR: settings.detector,
        TEACHER: settings.teacher,
        PEOPLE: settings.people_detector,
        IMAGE_TEXT: settings.image_text,
    }
    return [_read(role, source, settings) for role, source in named.items() if source]


def download_default(role: str) -> bytes:
    require_torch_to_convert()
    return default_checkpoint() if role == DETECTOR else from_hub(_NAMES[role]).read_bytes()


def convert_default(role: str, published: bytes) -> Choice:
    return Choice(role, _NAMES[role], (as_teacher if role == TEACHER else as_detector)(published))


def install(store: Store, files: FileStore, choice: Choice) -> None:
    """The caller holds the trainer's lock. The people detector goes when the teacher does."""
    file = ModelFile(files.put(choice.onnx, ".onnx"), as_text(choice.name)) if choice.onnx else None
    with store.transaction():
        store.models.note_lacking(choice.role, None)
        if choice.role == DETECTOR:
            store.detections.set_detector(file)
            if file and not store.detections.unseen_labelled(file.onnx):
                store.detections.use_crops()
        elif choice.role == TEACHER:
            store.second_look.set_teacher(file, choice.class_names)
            if not file:
                store.second_look.set_people_detector(None)
        elif choice.role == IMAGE_TEXT:
            store.zero_shot.set_file(file)
            store.zero_shot.declined.set(int(not choice.name))
            store.metadata.list_species(dict.fromkeys(choice.vectors, ""))
            store.zero_shot.put_vectors(choice.vectors)
        else:
            store.second_look.set_people_detector(file)
            store.models.people_detector_declined.set(int(not file))
    files.keep_spares(essential_files(store))


def _read(role: str, source: str, settings: Settings) -> Choice:
    if source.lower() == _NONE:
        return Choice(role)
    if role == IMAGE_TEXT:
        if source.lower() == _DEFAULT:  # it is fetched once there is a list for it
            return Choice(role, IMAGE_TEXT_MODEL)
        onnx, vectors = read_image_text(Path(source))
        return Choice(role, Path(source).name, onnx, vectors=vectors)
    if source.lower() == _DEFAULT:
        with prefixed(f"The default {role} is not available. "):
            return convert_default(role, download_default(role))
    if role != TEACHER:
        return Choice(role, Path(source).name, read_detector(Path(source), role))
    teacher = read_teacher(source, settings.teacher_pixels)
    beside = (teacher.path.with_suffix(suffix) for suffix in (".labels.txt", ".txt"))
    labels = settings.teacher_labels or next(filter(Path.is_file, beside), None)
    class_names = read_class_names(Path(labels), teacher.outputs) if labels else None
    return Choice(role, teacher.name, teacher.onnx, class_names)


def export_models(store: Store, files: FileStore, folder: Path) -> dict[str, Path]:
    """Each file, by the flag of `init` that takes it."""
    roles = {
        "detector": store.detections.detector(),
        "teacher": store.second_look.teacher(),
        "people-detector": store.second_look.people_detector(),
        "image-text": store.zero_shot.file(),
    }
    names = {"weights": store.models.frozen().weights}
    names |= {role: file.onnx for role, file in roles.items() if file}
    written = {}
    for role, name in names.items():
        written[f"--{role}"] = path = folder / f"{role}{Path(name).suffix}"
        data = files.get(name)
        if role == "image-text":
            data = with_vectors(data, store.zero_shot.vectors())
        write_durably(path, data)
    return written
