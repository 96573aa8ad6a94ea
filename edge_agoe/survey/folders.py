"""Copying the originals into a folder for each species."""

import logging
import re
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from edge_agoe.disk import sha256_of
from edge_agoe.errors import Refusal
from edge_agoe.locks import exclusive_folder
from edge_agoe.predict.originals import still_holds
from edge_agoe.progress import in_batches
from edge_agoe.records.images import ImageRecord
from edge_agoe.records.names import as_text
from edge_agoe.records.species import UNKNOWN
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.records import read_survey

log = logging.getLogger(__name__)

# What FAT and Windows cannot have in a name, and a dot that would hide it or leave the folder.
_UNSAFE = re.compile(
    r'[<>:"/\\|?*\0-\x1f]|^\.|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I
)
_LONGEST_NAME = 200  # bytes
_LISTED = 5


def copy_into_folders(
    station: Station, selection: Selection, output: Path, *, with_people: bool
) -> None:
    """It replaces no file, so one folder can be filled card by card."""
    store, missing = station.store, []
    records = read_survey(store, selection).files
    if not with_people:
        frames = [store.images.frames_with(record.image) for record in records]
        clear = station.people.shareable([image for each in frames for image in each])
        records = [r for r, own in zip(records, frames, strict=True) if clear.issuperset(own)]
        if withheld := len(frames) - len(records):
            remedy = "Give --with-people for them."
            log.warning("%d file(s) that may show a person are withheld. %s", withheld, remedy)
    output.mkdir(exist_ok=True)
    for (record,) in in_batches(records, 1, "Copied"):
        files = store.files.of(store.images.frames_with(record.image)[0])
        original = next((file.path for file in reversed(files) if still_holds(store, file)), None)
        names = [each.species for each in record.best] or [UNKNOWN]
        for name in (name for name in names if name in selection.species or not selection.species):
            target = _target(store, output / _safe(name), record)
            if target and original:
                _copy(original, target)
            elif target:
                missing.append(record.file)
    if missing := list(dict.fromkeys(missing)):
        raise Refusal(
            f"{len(missing)} of {len(records)} original(s) are not where they were read, such "
            f"as {', '.join(missing[:_LISTED])}. The others are in {as_text(output)}. Put their "
            "cards back, or `watch` the folder that has them now, and export again."
        )
    log.info("%d file(s) are in %s.", len(records), as_text(output))


def _target(store: Store, folder: Path, record: ImageRecord) -> Path | None:
    """None if it is there already. Cameras reuse names, so a later namesake gets its hash."""
    name = PurePosixPath(re.sub(r"\.\d+$", "", record.file))
    for stem in (_safe(name.stem), f"{_safe(name.stem)}-{record.sha256[:12]}"):
        if not (path := folder / (stem + name.suffix)).exists():
            return path
        if record.image in store.images.in_file(sha256_of(path)):
            return None
    raise Refusal(f"{as_text(path)} is another file than the station's. Move it away.")


def _copy(original: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    with exclusive_folder(target.parent):  # another export may be copying the same file
        try:
            shutil.copyfile(original, partial)
            with suppress(OSError):  # FAT has no modes
                shutil.copystat(original, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name.encode()[:_LONGEST_NAME].decode(errors="ignore"))
