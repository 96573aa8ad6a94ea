"""A station's state folder, opened."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.station.layout import BACKUP_INDEX, CHECKPOINTS, DATABASE, MODELS
from edge_agoe.station.locks import exclusive, using
from edge_agoe.station.settings import Settings, load_settings
from edge_agoe.station.store import Store
from edge_agoe.station.store.database import DamagedDatabase, StoreError
from edge_agoe.station.vault import Vault
from edge_agoe.vision.manifest import Manifest


class NoStation(Refusal):
    pass


@dataclass(frozen=True)
class Station:
    folder: Path
    settings: Settings
    store: Store

    @property
    def model_files(self) -> Vault:
        return Vault(self.folder / MODELS)

    @property
    def checkpoints(self) -> Vault:
        return Vault(self.folder / CHECKPOINTS)

    @property
    def engines(self) -> Path:
        return self.folder / "engines"

    @property
    def downloads(self) -> Path:
        return self.folder / "downloads"

    @property
    def bulk_folders(self) -> list[Path]:
        return [self.model_files.folder, self.checkpoints.folder, self.engines, self.downloads]

    @property
    def manifest(self) -> Manifest:
        """The one stored at `init`, so that an upgrade cannot change what a model is fed."""
        return Manifest.from_json(self.store.facts["manifest"])

    @property
    def has_model(self) -> bool:
        """False until `init` has finished."""
        return self.store.facts.get("manifest") is not None

    def trainer_lock(self) -> AbstractContextManager[None]:
        return exclusive(self.folder / "trainer.lock", "Waiting for the trainer that is running.")

    def right_of_way(self) -> AbstractContextManager[None]:
        """The watcher holds it while it has images in hand, and the trainer waits for it."""
        return exclusive(self.folder / "busy.lock")


@contextmanager
def open_station(
    folder: Path, settings: Settings | None = None, *, create: bool = False, brief: bool = False
) -> Iterator[Station]:
    """With `create`, the folder is made if need be, and may have no model yet.

    A `brief` reader works on a full disk too, where it may have to keep all others waiting.
    """
    absent = NoStation(f"No station in {folder}. Run `edge-agoe init`.")
    database = folder / DATABASE
    if (folder / BACKUP_INDEX).exists():
        raise Refusal(f"{folder} is a backup. Make a station of it with `edge-agoe restore`.")
    # SQLite takes an empty file for a new database, and deletes the log beside it.
    if not (database.exists() and database.stat().st_size):
        if Vault(folder / MODELS).paths():
            raise Refusal(
                f"{database} is missing or empty, but the folder has a station's models. Nothing "
                "was changed. Use `edge-agoe restore`, or another --state for a new station."
            )
        if not create:
            raise absent
        folder.mkdir(parents=True, exist_ok=True)
    settings = settings or load_settings(folder)
    with using(folder), closing(_connect(database, brief)) as store:
        station = Station(folder.resolve(), settings, store)
        if not create and not station.has_model:
            raise absent
        yield station


def _connect(database: Path, brief: bool) -> Store:
    try:
        return Store(database)
    except StoreError as error:
        if not brief or isinstance(error, DamagedDatabase):
            raise
    return Store(database, alone=True)
