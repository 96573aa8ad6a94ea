"""The watched folders: finding image files, and holding each back until it has stopped changing."""

import logging
import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.3
MAX_PENDING = 50_000

# An FTP server adds .1 to a name that it already holds.
_IMAGE_NAME = re.compile(r".+\.(jpe?g|mpo|png|tiff?|webp|bmp)(\.\d+)?", re.IGNORECASE | re.DOTALL)
_LITTER = {"system volume information", "$recycle.bin", "__macosx", "@eadir", "lost+found"}


@dataclass(frozen=True)
class Arrival:
    root: Path
    path: Path
    size: int
    modified: float
    signature: str
    still_since: float  # on the monotonic clock

    @classmethod
    def of(cls, root: Path, path: Path) -> "Arrival | None":
        """None where there is no regular file."""
        try:
            status = path.stat()
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        # The change time catches new permissions, and a copy that keeps the size and the date.
        signature = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        still_since = time.monotonic() - max(0.0, time.time() - status.st_ctime)
        return cls(root, path, status.st_size, status.st_mtime, signature, still_since)

    def is_unchanged(self) -> bool:
        again = Arrival.of(self.root, self.path)
        return again is not None and again.signature == self.signature


class Inbox:
    def __init__(self, roots: Sequence[Path], is_recorded: Callable[[Arrival], bool]) -> None:
        self._roots = roots
        self._is_recorded = is_recorded
        self._pending: dict[Path, tuple[Arrival, float]] = {}  # with the time at which it is due
        self._scan: Iterator[tuple[Path, Path]] | None = None

    def __len__(self) -> int:
        return len(self._pending)

    def is_empty(self) -> bool:
        return not self._pending and self._scan is None

    def scan(self) -> None:
        """Look through all the folders, as fast as `take` makes room."""
        if self._scan is None:
            self._scan = ((root, path) for root in self._roots for path in image_files(root))

    def notice(self, path: Path) -> None:
        """Look at a file or folder that an event named. What is missed, the next scan finds."""
        root = next((root for root in self._roots if path.is_relative_to(root)), None)
        if root and not any(map(_is_litter, path.relative_to(root).parts)):
            for file in image_files(path):
                if len(self) >= MAX_PENDING:
                    break
                self._consider(root, file)

    def take(self, limit: int) -> list[Arrival]:
        while self._scan and len(self) < MAX_PENDING:
            if found := next(self._scan, None):
                self._consider(*found)
            else:
                self._scan = None
        now, ready = time.monotonic(), []
        for arrival, due in self._pending.values():
            if due <= now:
                ready.append(arrival)
                if len(ready) == limit:
                    break
        for arrival in ready:
            del self._pending[arrival.path]
        return ready

    def put_back(self, arrival: Arrival, stillness: float) -> None:
        """Offer the file again once it has been still for that long, or has changed and settled."""
        if arrival.is_unchanged():
            self._pending[arrival.path] = (arrival, arrival.still_since + stillness)
        else:
            self._consider(arrival.root, arrival.path)

    def _consider(self, root: Path, path: Path) -> None:
        arrival = Arrival.of(root, path)
        if arrival is None or self._is_recorded(arrival):
            return
        pending = self._pending.get(path)
        if pending is None or pending[0].signature != arrival.signature:
            self._pending[path] = (arrival, arrival.still_since + SETTLE_SECONDS)


def image_files(top: Path) -> Iterator[Path]:
    """Every image file at or under `top`, in name order. Links are followed, but only once."""
    stack, visited = [top], set()
    while stack:
        path = stack.pop()
        if not os.path.isdir(path):
            if is_image_name(path.name):
                yield path
        elif (real := os.path.realpath(path)) not in visited:
            visited.add(real)
            try:
                names = sorted(os.listdir(path), reverse=True)
            except OSError as error:
                log.warning("Cannot look into %s: %s.", path, error.strerror)
            else:
                stack.extend(path / name for name in names if not _is_litter(name))


def is_image_name(name: str) -> bool:
    return _IMAGE_NAME.fullmatch(name) is not None


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER
