"""The names in a state folder, its files that are too large for the database, and their locks."""

from contextlib import AbstractContextManager, suppress
from pathlib import Path

from edge_agoe.locks import exclusive
from edge_agoe.station.file_store import FileStore

DATABASE = "station.db"
MODELS = "models"
CHECKPOINTS = "checkpoints"
CONFIG = "config.toml"
BACKUP_INDEX = "backup.json"
RESTORING = "restoring"  # the folder in which a restore is put together

# Only their owner may read these.
LINK = "link.json"
ALERT_RULES = "alerts.json"
REVIEW_TOKEN = "review.token"
SECRETS = LINK, ALERT_RULES, REVIEW_TOKEN


class StateFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.models = FileStore(folder / MODELS)
        self.checkpoints = FileStore(folder / CHECKPOINTS)
        self.engines = folder / "engines"
        self.downloads = folder / "downloads"

    def used_bytes(self) -> int:
        total = 0
        for folder in (self.models.folder, self.checkpoints.folder, self.engines, self.downloads):
            with suppress(FileNotFoundError):  # another process is deleting files
                for path in folder.rglob("*"):
                    total += path.stat().st_size
        return total

    def trainer_lock(self) -> AbstractContextManager[None]:
        return exclusive(self._folder / "trainer.lock", "Waiting for the trainer that is running.")

    def inference_lock(self) -> AbstractContextManager[None]:
        """The watcher holds it while it classifies images, and the trainer waits for it."""
        return exclusive(self._folder / "busy.lock")

    def wait_for_inference(self) -> None:
        """Classification goes first, on a GPU too, where no priority would see to it."""
        with self.inference_lock():
            pass
