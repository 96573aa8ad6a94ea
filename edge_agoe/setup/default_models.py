"""The default models that a station lacks: keeping their list, and fetching them."""

import logging
import shutil
from contextlib import suppress

from edge_agoe.errors import Refusal
from edge_agoe.models.detector_files import is_one_class
from edge_agoe.models.downloads import IMAGE_TEXT_MODEL, TOKENIZER, from_hub
from edge_agoe.models.model_files import flag_of, require_torch_to_convert
from edge_agoe.setup.choices import Choice, convert_default, download_default, install
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.state import Station
from edge_agoe.station.storage import HEADROOM, MIB
from edge_agoe.store.models import DETECTOR, IMAGE_TEXT, PEOPLE, TEACHER

log = logging.getLogger(__name__)

# The teacher and the people detector take 120 MiB of the storage budget.
LEAST_BUDGET_MIB = 1024

_COSTS = {
    DETECTOR: "it classifies whole frames, and makes more errors",
    TEACHER: "it takes no second look, and learns from labels alone",
    PEOPLE: "it calls people and vehicles animals until some are labelled",
    IMAGE_TEXT: "it names a listed species only once that is labelled",
}
# For the download and its ONNX files.
_DISK_MIB = {DETECTOR: 64, TEACHER: 176, PEOPLE: 320, IMAGE_TEXT: 1600}


def fetch_lacking(station: Station) -> None:
    """Fetch each that can be had, and record why the others cannot."""
    store = station.store
    _note_needs(station)
    for role in filter(store.models.lacks, (DETECTOR, TEACHER, PEOPLE, IMAGE_TEXT)):
        try:
            _require_room(station, role)
            if role == IMAGE_TEXT:
                _fetch_names(station)
            else:
                _fetch(station, role)
        except Refusal as cause:
            log.warning(text := notice(role, str(cause)))
            with store.transaction():
                store.models.note_lacking(role, text if store.models.lacks(role) else None)


def notice(role: str, cause: str = "It has not been fetched yet.") -> str:
    flag, one = flag_of(role), f"{'an' if role == IMAGE_TEXT else 'a'} {role}"
    return (
        f"The station goes on without {one}, so {_COSTS[role]}. {cause} The daemon tries again. "
        f"To settle it now, run `edge-agoe init {flag} default`, or give that flag a file or none."
    )


def _fetch(station: Station, role: str) -> None:
    """The trainer runs on during the download. It waits for the conversion, which needs memory."""
    published = download_default(role)
    with station.files.trainer_lock():
        if not station.store.models.lacks(role):
            return  # the user has chosen meanwhile
        choice = convert_default(role, published)
        with station.store.transaction():  # so that a kill cannot lose the next need
            install(station.store, station.files.models, choice)
            _note_needs(station)


def _fetch_names(station: Station) -> None:
    """The image side once, and the vector of each name that has none."""
    require_torch_to_convert()
    from edge_agoe.models.published import from_siglip, name_vectors

    store, table = station.store, station.store.zero_shot
    log.info("Naming species needs %s. It is downloaded once, and takes 1.5 GB.", IMAGE_TEXT_MODEL)
    weights, tokenizer = from_hub(IMAGE_TEXT_MODEL), from_hub(IMAGE_TEXT_MODEL, TOKENIZER)
    with station.files.trainer_lock():
        if store.models.lacks(IMAGE_TEXT):  # or else the user has chosen meanwhile
            onnx = None if table.file() else from_siglip(weights)
            vectors = name_vectors(weights, tokenizer, table.missing())
            with store.transaction():
                if onnx:
                    install(store, station.files.models, Choice(IMAGE_TEXT, IMAGE_TEXT_MODEL, onnx))
                table.put_vectors(vectors)
                _note_needs(station)


def _require_room(station: Station, role: str) -> None:
    if role != DETECTOR and station.settings.storage_mib < LEAST_BUDGET_MIB:
        raise Refusal(f"It needs a storage_mib of {LEAST_BUDGET_MIB} or more.")
    # A download must not take the room that labels and images need.
    if shutil.disk_usage(station.folder).free < (size := _DISK_MIB[role] * MIB + HEADROOM):
        raise Refusal(f"The disk of {station.folder} is too full. It needs {size // MIB} MiB free.")


def _note_needs(station: Station) -> None:
    """Of the models that only some stations need."""
    store, names = station.store, station.store.zero_shot
    has_list = store.detections.detector() and names.count_wanted() > 1 and not names.declined.get()
    lacks_names = bool(has_list and (names.missing() or not names.file()))
    for role, is_needed in (PEOPLE, _needs_people_detector(station)), (IMAGE_TEXT, lacks_names):
        if is_needed != store.models.lacks(role):
            store.models.note_lacking(role, notice(role) if is_needed else None)


def _needs_people_detector(station: Station) -> bool:
    """The second look has none that is whole, and the detector cannot tell people from animals."""
    store, files = station.store, station.files.models
    detector, present = store.detections.detector(), store.second_look.people_detector()
    is_declined = store.models.people_detector_declined.get()
    if is_declined or not (detector and store.second_look.teacher()):
        return False
    with suppress(DamagedFile):
        if present and files.get(present.onnx):
            return False
    return is_one_class(files.get(detector.onnx))
