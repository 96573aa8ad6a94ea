"""Giving a station the models of its second look: a teacher, and a people detector."""

from dataclasses import dataclass
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats.class_names import read_class_names
from edge_agoe.models.detector_files import PEOPLE_DETECTOR, read_detector
from edge_agoe.models.downloads import from_hub
from edge_agoe.models.installation import require_torch_to_convert
from edge_agoe.models.teacher_files import DEFAULT_TEACHER, TeacherFile, read_teacher
from edge_agoe.setup.detector_choice import DEFAULT, NONE, DetectorChoice, stored
from edge_agoe.station.file_store import FileStore
from edge_agoe.station.settings import Settings
from edge_agoe.store import Store
from edge_agoe.store.models import PEOPLE, TEACHER


@dataclass(frozen=True)
class TeacherChoice:
    teacher: TeacherFile | None
    names: list[list[str]] | None
    people_detector: DetectorChoice


def choose_teacher(settings: Settings) -> TeacherChoice:
    """Reads the models that the settings name."""
    source, teacher, names = settings.teacher, None, None
    if settings.teacher_labels and source.lower() in ("", DEFAULT, NONE):
        raise Refusal("--teacher-labels needs --teacher FILE, the classifier that they belong to.")
    if source.lower() not in ("", NONE):
        named = DEFAULT_TEACHER if source.lower() == DEFAULT else source
        teacher = read_teacher(named, settings.teacher_pixels)
        names = _names(teacher, settings.teacher_labels)
    return TeacherChoice(teacher, names, _people_detector(settings.people_detector))


def _people_detector(setting: str) -> DetectorChoice:
    if setting.lower() in ("", NONE):
        return DetectorChoice(setting)
    name, path = Path(setting).name, Path(setting)
    if setting.lower() == DEFAULT:
        require_torch_to_convert()
        name, path = PEOPLE_DETECTOR, from_hub(PEOPLE_DETECTOR)
    return DetectorChoice(setting, name, read_detector(path, "people detector"))


def install_teacher(
    store: Store, files: FileStore, settings: Settings, choice: TeacherChoice
) -> None:
    """The caller holds the trainer's lock. `--teacher none` removes the people detector too."""
    looks, people = store.second_look, choice.people_detector
    teacher = stored(files, choice.teacher.name, choice.teacher.onnx) if choice.teacher else None
    people_detector = stored(files, people.name, people.onnx)
    with store.transaction():
        if settings.teacher:
            looks.set_teacher(teacher, choice.names)
            store.models.note_lacking(TEACHER, None)
        if people.setting or settings.teacher.lower() == NONE:
            looks.set_people_detector(people_detector)
            store.models.note_lacking(PEOPLE, None)
        if people.setting:
            store.models.people_detector_declined.set(int(not people_detector))
        looks.setting.set(settings.teacher_choice)


def _names(teacher: TeacherFile, given: str) -> list[list[str]] | None:
    """From the file that is named, or else from one beside the model, under its name."""
    beside = (teacher.path.with_suffix(suffix) for suffix in (".labels.txt", ".txt"))
    path = Path(given) if given else next((each for each in beside if each.is_file()), None)
    return read_class_names(path, teacher.outputs) if path else None
