"""A station's state folder, opened."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edge_agoe.errors import Refusal
from edge_agoe.station.files import BACKUP_INDEX, DATABASE, RESTORING, StateFiles
from edge_agoe.station.locks import using
from edge_agoe.station.people import PeopleFilter
from edge_agoe.station.settings import Settings, load_settings
from edge_agoe.station.storage import LEFT_FREE, MIB
from edge_agoe.store import Store
from edge_agoe.store.database import DamagedDatabase, StoreError
from edge_agoe.store.models import Model, ModelFile

if TYPE_CHECKING:
    from edge_agoe.models.detector import Detector
    from edge_agoe.models.encoder import Encoder
    from edge_agoe.models.teacher import Teacher


class NoStation(Refusal):
    pass


@dataclass(frozen=True)
class Station:
    """A process's entry point takes this, and hands each function only the parts that it needs."""

    folder: Path
    settings: Settings
    store: Store

    @property
    def files(self) -> StateFiles:
        return StateFiles(self.folder)

    @property
    def people(self) -> PeopleFilter:
        return PeopleFilter(self.store, hide=self.settings.people == "hide")

    def storage_budget(self) -> int:
        """In bytes. It is less than `storage_mib` where the disk cannot hold that."""
        disk = shutil.disk_usage(self.folder)
        own = (self.folder / DATABASE).stat().st_size + self.files.used_bytes()
        spare = disk.free - min(LEFT_FREE, disk.total // 10)
        return max(0, min(self.settings.storage_mib * MIB, own + spare))

    def has_new_choice(self) -> bool:
        """The settings name a detector or a teacher that `init` has not carried out."""
        store, settings = self.store, self.settings
        is_other = settings.detector not in ("", store.detections.setting.get())
        return is_other or settings.teacher_choice not in ("", store.second_look.setting.get())

    def load_encoder(self, model: Model) -> "Encoder":
        from edge_agoe.models.onnx_encoder import OnnxEncoder  # most commands never need it

        onnx, crops = self.files.models.get(model.onnx), self.store.detections.views() > 1
        return OnnxEncoder(onnx, self.settings.provider, self.files.engines, crops=crops)

    def load_detector(self, file: ModelFile) -> "Detector":
        from edge_agoe.models.onnx_detector import OnnxDetector

        onnx = self.files.models.get(file.onnx)
        return OnnxDetector(onnx, self.settings.provider, self.files.engines)

    def load_teacher(self, file: ModelFile) -> "Teacher":
        from edge_agoe.models.onnx_teacher import OnnxTeacher

        onnx = self.files.models.get(file.onnx)
        return OnnxTeacher(onnx, self.settings.provider, self.files.engines)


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
        if (folder / RESTORING).exists():
            raise Refusal(f"A restore into {folder} was cut short. Run `edge-agoe restore` again.")
        if StateFiles(folder).models.paths():
            raise Refusal(
                f"{database} is missing or empty, but the folder has a station's models. Nothing "
                "was changed. Use `edge-agoe restore`, or another --state for a new station."
            )
        if not create:
            raise absent
        folder.mkdir(parents=True, exist_ok=True)
    settings = settings or load_settings(folder)
    with using(folder), closing(_connect(database, settings.event_gap_seconds, brief)) as store:
        station = Station(folder.resolve(), settings, store)
        if not create and not store.models.exist():
            raise absent
        yield station


def _connect(database: Path, gap: float, brief: bool) -> Store:
    try:
        return Store(database, gap)
    except StoreError as error:
        if not brief or isinstance(error, DamagedDatabase):
            raise
    return Store(database, gap, alone=True)
