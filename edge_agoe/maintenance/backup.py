"""A backup: a folder with all that a station needs, as it was at one moment, and an index."""

import logging
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import BaseModel, Field

from edge_agoe.disk import flush, sha256_of, write_durably
from edge_agoe.errors import Refusal
from edge_agoe.locks import exclusive_folder
from edge_agoe.predict.retention import essential_files
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.files import (
    BACKUP_INDEX,
    CHECKPOINTS,
    CONFIG,
    DATABASE,
    MODELS,
    SECRETS,
    StateFiles,
)
from edge_agoe.station.storage import MIB
from edge_agoe.store import Store
from edge_agoe.store.database import now
from edge_agoe.store.schema import VERSION

log = logging.getLogger(__name__)

FORMAT = 1
SMALL_FILES = CONFIG, *SECRETS
NUMBERED = "edge-agoe-backup-"

_NAMES = "|".join([DATABASE, *SMALL_FILES]).replace(".", r"\.")
_Name = Annotated[str, Field(pattern=rf"^({_NAMES}|({MODELS}|{CHECKPOINTS})/[0-9a-f]{{64}}\.\w+)$")]


class Versions(BaseModel):
    format: int
    database: int = 0


class Index(Versions):
    made_at: str
    images: int
    labelled: int
    files: dict[_Name, str]  # SHA-256


def back_up(store: Store, state: Path, place: Path) -> Path:
    """In a folder that exists, it makes a new one with the next number. Returns the backup."""
    if place.resolve().is_relative_to(state):
        raise Refusal(f"{place} is inside the state folder. Choose a place on another disk.")
    is_numbered = place.is_dir() and not (place / BACKUP_INDEX).exists()
    folder = place if is_numbered else place.parent
    folder.mkdir(parents=True, exist_ok=True)
    # The lock keeps this machine's backups apart, and the name those of others that share the disk.
    # So whatever has that name now is left from a backup that was killed.
    partial = folder / f"{NUMBERED}{store.metadata.station_id.require()[:8]}.partial"
    with exclusive_folder(folder, "Waiting for another backup to this folder."):
        if place.exists() and not is_numbered:
            raise Refusal(f"{place} exists, and a backup replaces nothing. Give another name.")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(0o700)
        try:
            index = _write(store, state, partial)
            write_durably(partial / BACKUP_INDEX, index.model_dump_json(indent=2).encode())
            place = partial.rename(next_numbered(folder, NUMBERED) if is_numbered else place)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    flush(folder)
    return place


def next_numbered(folder: Path, prefix: str) -> Path:
    """Higher than all that are there, as a device's clock cannot say which is the newest."""
    numbers = (path.name.removeprefix(prefix) for path in folder.glob(f"{prefix}*"))
    return folder / f"{prefix}{max((int(n) for n in numbers if n.isdecimal()), default=0) + 1}"


def require_room(folder: Path, size: int) -> None:
    if (free := shutil.disk_usage(folder).free) < size:
        raise Refusal(
            f"This needs {size // MIB + 1:,} MiB, and the disk of {folder} has {free // MIB:,}. "
            "Free some space."
        )


def _write(store: Store, state: Path, folder: Path) -> Index:
    stored, counts = StateFiles(state), dict[str, int]()
    with ExitStack() as stack:
        sources: dict[str, BinaryIO] = {}

        def hold_files() -> None:
            """An open file survives the trainer's pruning. One pruned before was not needed."""
            small = (state / name for name in SMALL_FILES)
            for path in (*stored.models.paths(), *stored.checkpoints.paths(), *small):
                with suppress(FileNotFoundError):
                    name = str(path.relative_to(state))
                    sources[name] = stack.enter_context(path.open("rb"))
            counts.update(images=store.images.counts().images, labelled=store.labels.count_images())
            sizes = (os.fstat(source.fileno()).st_size for source in sources.values())
            require_room(folder, store.used_bytes() + sum(sizes))

        with suppress(DamagedFile):  # which mends them from their spares, if need be
            for name in essential_files(store):
                stored.models.get(name)
        store.copy_to(folder / DATABASE, hold_files)
        flush(folder / DATABASE)
        files = {DATABASE: sha256_of(folder / DATABASE)}
        for name, source in sources.items():
            write_durably(folder / name, source.read(), private=name in SECRETS)
            files[name] = sha256_of(folder / name)
            if name not in SMALL_FILES and files[name] != Path(name).stem:
                log.warning("%s is damaged, in the station and so in the backup.", name)
    return Index(format=FORMAT, database=VERSION, made_at=now(), files=files, **counts)
