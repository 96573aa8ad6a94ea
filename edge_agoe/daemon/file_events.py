"""File events. They only make the inbox notice sooner; its scan is the truth."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from edge_agoe.ingest.folders import is_image_name

log = logging.getLogger(__name__)

_MAX_PATHS = 10_000
# watchdog 6, the last for Python 3.10, remembers every rename for as long as it watches.
MOST_RENAMES = 10_000
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
]


class FileEvents(events.FileSystemEventHandler):
    def __init__(self, roots: Sequence[Path], wake: Callable[[], None]) -> None:
        self._wake = wake
        self._identities: dict[Path, tuple[int, int] | None] = dict.fromkeys(roots)
        self._observers: dict[Path, BaseObserver] = {}
        self._paths: dict[Path, None] = {}
        self._lock = threading.Lock()
        self._renames = 0

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = Path(os.fsdecode(event.dest_path or event.src_path))
        self._renames += bool(event.dest_path)
        if event.is_directory or is_image_name(path.name):
            with self._lock:
                if len(self._paths) < _MAX_PATHS:
                    self._paths[path] = None
            self._wake()

    def drain(self) -> list[Path]:
        with self._lock:
            paths, self._paths = self._paths, {}
        return list(paths)

    def follow_mounts(self) -> bool:
        """Watch each root that has appeared or been mounted over. True if a watch has begun."""
        changed, worn = False, self._renames >= MOST_RENAMES
        if worn:
            self._renames = 0
        for root, known in self._identities.items():
            identity = self._identities[root] = _identity(root)
            if worn or identity != known:
                self._unwatch(root)
                if identity:
                    self._watch(root)
                    changed = True
        return changed

    def close(self) -> None:
        for root in list(self._observers):
            self._unwatch(root)

    def _watch(self, root: Path) -> None:
        observer = Observer()
        try:
            observer.schedule(self, str(root), recursive=True, event_filter=_WANTED)
            observer.start()
        except OSError as error:
            log.warning("No file events for %s (%s). Scans will find its images.", root, error)
        else:
            self._observers[root] = observer

    def _unwatch(self, root: Path) -> None:
        if observer := self._observers.pop(root, None):
            observer.stop()
            observer.join()


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
