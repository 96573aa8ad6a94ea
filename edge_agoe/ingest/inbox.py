"""The files that wait to be ingested. A file is held back until it has stopped changing."""

import math
import os
import stat
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from edge_agoe.disk import signature_of
from edge_agoe.ingest.folders import Scanner, image_files, is_clip_name, is_system_file

SETTLE_SECONDS = 0.3
# Half of an AVI passes for one that was cut short, and would be sampled too closely.
CLIP_SETTLE_SECONDS = 3.0
MAX_PENDING = 10_000
# So that a long scan holds up no image.
SCANNED_A_TURN = 512
# More new files than this in one folder, within these seconds, are a copy and not a camera.
FLOOD_FILES, FLOOD_SECONDS = 24, 2.0


@dataclass(frozen=True)
class SourceFile:
    root: Path
    path: Path
    size: int
    modified: float
    signature: str
    still_since: float  # on the monotonic clock

    @classmethod
    def of(cls, root: Path, path: Path) -> "SourceFile | None":
        """None where there is no regular file."""
        try:
            status = path.stat()
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        still_since = time.monotonic() - max(0.0, time.time() - status.st_ctime)
        return cls(root, path, status.st_size, status.st_mtime, signature_of(status), still_since)

    def is_unchanged(self) -> bool:
        again = SourceFile.of(self.root, self.path)
        return again is not None and again.signature == self.signature

    def has_left(self) -> bool:
        """With its whole folder, as when a card is pulled. A file alone may only be renamed."""
        try:
            return not os.path.exists(self.path) and not any(self.path.parent.iterdir())
        except OSError:
            return True


class Inbox:
    """Fresh files go ahead of the backlog, which is what was there already or came in a flood.

    Each of the two keeps its order, since a frame is read with those before it.
    """

    def __init__(self, roots: Sequence[Path], is_recorded: Callable[[SourceFile], bool]) -> None:
        self._roots = roots
        self._is_recorded = is_recorded
        # Each file has the time at which it is due.
        self._fresh: dict[Path, tuple[SourceFile, float]] = {}
        self._backlog: dict[Path, tuple[SourceFile, float]] = {}
        self._being_read: dict[Path, str] = {}  # the last files taken, with their signatures
        self._scanner = Scanner(self._consider)
        self._scan: Iterator[Path] | None = None
        self._opened = time.monotonic()
        self._lately: dict[Path, deque[float]] = {}  # when each folder's latest files came

    def __len__(self) -> int:
        return len(self._fresh) + len(self._backlog)

    def is_empty(self) -> bool:
        return not len(self) and self._scan is None

    def seconds_until_due(self) -> float:
        if self._scan and len(self) < MAX_PENDING:
            return 0
        dues = (due for _, due in chain(self._fresh.values(), self._backlog.values()))
        return max(0, min(dues, default=math.inf) - time.monotonic())

    def scan(self, *, afresh: bool = False) -> None:
        """Look through the folders as fast as `take` makes room. `afresh` trusts no old scan."""
        if afresh:
            self._scanner.forget_all()
        if afresh or self._scan is None:
            self._scan = self._scanner.scan(self._roots)
            self._lately.clear()

    def notice(self, path: Path) -> None:
        """Look at a file or folder that an event named. What is missed, the next scan finds."""
        root = self._root_of(path)
        if root and not any(map(is_system_file, path.relative_to(root).parts)):
            for file in islice(image_files(path), MAX_PENDING):
                self._consider(file)

    def take(self, limit: int) -> list[SourceFile]:
        for _ in range(SCANNED_A_TURN):
            if self._scan is None or len(self) >= MAX_PENDING:
                break
            if next(self._scan, None) is None:
                self._scan = None
        now, waiting = time.monotonic(), chain(self._fresh.values(), self._backlog.values())
        ready = list(islice((source for source, due in waiting if due <= now), limit))
        for source in ready:
            del self._queue_of(source.path)[source.path]
        self._being_read = {source.path: source.signature for source in ready}
        return ready

    def put_back(self, source: SourceFile, stillness: float) -> None:
        """Offer the file again once it has been still for that long, or has changed and settled."""
        if source.is_unchanged():
            self._queue_of(source.path)[source.path] = (source, source.still_since + stillness)
        else:
            self._consider(source.path)

    def _consider(self, path: Path) -> bool:
        """Queue the file, or return True if it is recorded as it is."""
        root = self._root_of(path)
        if not (source := root and SourceFile.of(root, path)):
            return False
        if self._is_recorded(source):
            return True
        if self._being_read.get(path) == source.signature:  # a new card starts two scans
            return False
        queue = self._queue_of(path)
        if path not in queue:
            queue = self._fresh if self._is_fresh(source) else self._backlog
            if len(queue) >= MAX_PENDING:
                return False
        elif queue[path][0].signature == source.signature:
            return False
        settle = CLIP_SETTLE_SECONDS if is_clip_name(path.name) else SETTLE_SECONDS
        queue[path] = (source, source.still_since + settle)
        return False

    def _is_fresh(self, source: SourceFile) -> bool:
        if source.still_since < self._opened:
            return False
        now = time.monotonic()
        lately = self._lately.setdefault(source.path.parent, deque(maxlen=FLOOD_FILES))
        flood = len(lately) == FLOOD_FILES and now - lately[0] < FLOOD_SECONDS
        lately.append(now)
        return not flood

    def _queue_of(self, path: Path) -> dict[Path, tuple[SourceFile, float]]:
        return self._fresh if path in self._fresh else self._backlog

    def _root_of(self, path: Path) -> Path | None:
        return next((root for root in self._roots if path.is_relative_to(root)), None)
