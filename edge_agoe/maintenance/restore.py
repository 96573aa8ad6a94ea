"""Making a station of a backup. What was in the state folder is set aside, and never deleted."""

import shutil
from pathlib import Path

from pydantic import ValidationError

from edge_agoe.disk import flush, sha256_of
from edge_agoe.errors import Refusal
from edge_agoe.maintenance.backup import (
    FORMAT,
    NUMBERED,
    SMALL_FILES,
    Index,
    Versions,
    next_numbered,
    require_room,
)
from edge_agoe.predict.retention import essential_files
from edge_agoe.station.files import BACKUP_INDEX, CHECKPOINTS, DATABASE, MODELS, RESTORING, SECRETS
from edge_agoe.station.locks import using
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station
from edge_agoe.store.database import DAMAGE_NOTE
from edge_agoe.store.schema import VERSION

# The database leaves first and arrives last, so a restore that is cut short leaves no station that
# could be taken for a whole one.
_PARTS = (
    *(DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", DAMAGE_NOTE),
    *(*SMALL_FILES, CHECKPOINTS, MODELS),
)


def restore(backup: Path, state: Path, *, replace: bool = False) -> tuple[Index, Path | None]:
    """Nothing in `state` changes until all of the backup has been copied and checked.

    Returns the backup's index, and where the station that was there is kept.
    """
    index = _read_index(backup)
    if (state / BACKUP_INDEX).exists():
        raise Refusal(f"{state} is a backup. Give the station's folder as --state.")
    state.mkdir(parents=True, exist_ok=True)
    with using(state, alone=True):
        marks = [DATABASE] if (state / RESTORING).exists() else [DATABASE, MODELS]
        if not replace and any((state / name).exists() for name in marks):
            raise Refusal(
                f"{state} holds a station. To set it aside and restore in its place, add --replace."
            )
        staging = state / RESTORING
        shutil.rmtree(staging, ignore_errors=True)
        try:
            _stage(backup, index, staging)
            set_aside = _set_aside(state)
            for name in (name for name in reversed(_PARTS) if (staging / name).exists()):
                (staging / name).rename(state / name)
                flush(state)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return index, set_aside


def _read_index(backup: Path) -> Index:
    path = backup / BACKUP_INDEX
    if not path.is_file():
        inside = sorted(each.parent.name for each in backup.glob(f"{NUMBERED}*[0-9]/{path.name}"))
        hint = f"Give one inside it: {', '.join(inside)}." if inside else f"It has no {path.name}."
        raise Refusal(f"{backup} is not a backup. {hint}")
    try:
        versions = Versions.model_validate_json(text := path.read_bytes())
        if versions.format > FORMAT or versions.database > VERSION:
            raise Refusal(f"{backup} was made by a newer edge-agoe. Upgrade this one first.")
        return Index.model_validate_json(text)
    except ValidationError as error:
        raise Refusal(f"{path} is damaged. Use another backup.") from error


def _stage(backup: Path, index: Index, staging: Path) -> None:
    require_room(staging.parent, sum((backup / name).stat().st_size for name in index.files))
    for name, sha256 in index.files.items():
        (copy := staging / name).parent.mkdir(parents=True, exist_ok=True)
        copy.touch(0o600 if name in SECRETS else 0o666)
        shutil.copyfile(backup / name, copy)
        flush(copy, copy.parent)
        if sha256_of(copy) != sha256:
            raise Refusal(f"{backup / name} is damaged. Nothing was changed. Use another backup.")
    with open_station(staging, Settings()) as station:  # which migrates an older one
        station.files.models.keep_spares(essential_files(station.store))


def _set_aside(state: Path) -> Path | None:
    """After a kill it goes on into the same folder, which keeps a database with its log."""
    partial = state / "set-aside/partial"
    for name in (name for name in _PARTS if (state / name).exists()):
        partial.mkdir(parents=True, exist_ok=True)
        (state / name).rename(partial / name)
    if not partial.exists():
        return None
    folder = partial.rename(next_numbered(partial.parent, ""))
    flush(folder, folder.parent, state)
    return folder
