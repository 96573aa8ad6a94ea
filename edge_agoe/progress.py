"""The progress of a long job: a bar on a terminal, and lines in a journal."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 2.0

_WIDTH = 30

Item = TypeVar("Item")


class Progress:
    """Silent for a job that is over within the first interval, or in its first step."""

    def __init__(self, verb: str, things: str = "images") -> None:
        self._verb, self._things = verb, things
        self._last, self._has_spoken = time.monotonic(), False

    def update(self, done: int, total: int) -> None:
        is_due = time.monotonic() - self._last >= INTERVAL_SECONDS
        if not (self._has_spoken or (is_due and done < total)):
            return
        line, self._has_spoken = f"{self._verb} {done} of {total} {self._things}.", True
        if sys.stderr.isatty():
            bar, end = "#" * (_WIDTH * done // max(done, total, 1)), "\n" * (done >= total)
            print(f"\r[{bar:<{_WIDTH}}] {line}", end=end, file=sys.stderr, flush=True)
        elif is_due:
            log.info(line)
            self._last = time.monotonic()


def in_batches(
    items: Sequence[Item], size: int, verb: str = "", things: str = "images"
) -> Iterator[Sequence[Item]]:
    """With a `verb`, their progress is shown."""
    progress = Progress(verb, things)
    for start in range(0, len(items), size):
        yield items[start : start + size]
        if verb:
            progress.update(min(start + size, len(items)), len(items))
