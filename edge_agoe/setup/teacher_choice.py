"""Giving a station the models of its second look: a teacher, and a people detector."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from edge_agoe.errors import Refusal
from edge_agoe.formats.class_names import read_class_names
from edge_agoe.models.detector_files import PEOPLE_DETECTOR, default_people_detector, read_detector
from edge_agoe.models.teacher_files import DEFAULT_TEACHER, TeacherFile, read_teacher
from edge_agoe.records.names import as_text
from edge_agoe.setup.detector_choice import DEFAULT, NONE, how_to_add
from edge_agoe.station.files import StateFiles
from edge_agoe.station.settings import Settings
from edge_agoe.store import Store
from edge_agoe.store.models import ModelFile

log = logging.getLogger(__name__)

# The two default models take 245 MiB of the storage budget.
LEAST_BUDGET_MIB = 1024

Model = TypeVar("Model")


@dataclass(frozen=True)
class TeacherChoice:
    """Each is changed only if its `sets_` is true."""

    sets_teacher: bool
    teacher: TeacherFile | None
    names: list[list[str]] | None
    sets_people_detector: bool
    people_detector: tuple[str, bytes] | None  # its name and its ONNX


def choose_teacher(settings: Settings, *, is_new: bool, one_class_detector: bool) -> TeacherChoice:
    """A model that is named must be there. A default is taken if it can be had.

    A teacher brings the default people detector, where the station's detector needs one.
    """
    source, people = settings.teacher, settings.people_detector
    has_room = settings.storage_mib >= LEAST_BUDGET_MIB
    teacher, people_detector = None, None
    if settings.teacher_labels and source.lower() in ("", DEFAULT, NONE):
        raise Refusal("--teacher-labels needs --teacher FILE, the classifier that they belong to.")
    if source.lower() not in ("", NONE):
        named = DEFAULT_TEACHER if source.lower() == DEFAULT else source
        teacher = read_teacher(named, settings.teacher_pixels)
    elif is_new and not source:
        teacher = _if_available("teacher", lambda: read_teacher(DEFAULT_TEACHER), has_room)
    if people.lower() == DEFAULT:
        people_detector = _default_people_detector()
    elif people.lower() not in ("", NONE):
        people_detector = Path(people).name, read_detector(Path(people), "people detector")
    elif teacher and one_class_detector and not people:
        people_detector = _if_available("people detector", _default_people_detector, has_room)
    names = _names(teacher, settings.teacher_labels) if teacher else None
    sets_people_detector = bool(people or people_detector) or source.lower() == NONE
    return TeacherChoice(
        is_new or bool(source), teacher, names, sets_people_detector, people_detector
    )


def install_teacher(
    store: Store, files: StateFiles, settings: Settings, choice: TeacherChoice
) -> None:
    """The caller holds the trainer's lock."""

    def stored(name: str, onnx: bytes) -> ModelFile:
        return ModelFile(files.models.put(onnx, ".onnx"), as_text(name))

    teacher = stored(choice.teacher.name, choice.teacher.onnx) if choice.teacher else None
    people_detector = stored(*choice.people_detector) if choice.people_detector else None
    with store.transaction():
        if choice.sets_teacher:
            store.second_look.set_teacher(teacher, choice.names)
        if choice.sets_people_detector:
            store.second_look.set_people_detector(people_detector)
        store.second_look.setting.set(settings.teacher_choice)


def _default_people_detector() -> tuple[str, bytes]:
    return PEOPLE_DETECTOR, default_people_detector()


def _if_available(role: str, get: Callable[[], Model], has_room: bool) -> Model | None:
    cause = f"It needs a storage_mib of {LEAST_BUDGET_MIB} or more."
    try:
        if has_room:
            return get()
    except Refusal as refusal:
        cause = str(refusal)
    log.warning("The station goes on without a %s. %s %s", role, cause, how_to_add(role))
    return None


def _names(teacher: TeacherFile, given: str) -> list[list[str]] | None:
    """From the file that is named, or else from one beside the model, under its name."""
    beside = (teacher.path.with_suffix(suffix) for suffix in (".labels.txt", ".txt"))
    path = Path(given) if given else next((each for each in beside if each.is_file()), None)
    return read_class_names(path, teacher.outputs) if path else None
