"""The files that a daemon was reading when it died.

One that crashes a decoder, or exhausts the memory, would do so again after every restart. So the
next daemon reads each of them in a separate process, which is this module run as a program.
"""

import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from signal import strsignal
from subprocess import PIPE, TimeoutExpired, run

from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.ingest.reader import Contents, read_file
from edge_agoe.store.files import FileRecord
from edge_agoe.vision import pillow
from edge_agoe.vision.decode import Unreadable

# Enough to hash the largest clip on a slow card, and less than the service's watchdog allows.
PATIENCE_SECONDS = 600


class CrashLog:
    def __init__(self, state: Path) -> None:
        self._path, self._noted = state / "in-hand", b""
        with suppress(OSError):
            self._noted = self._path.read_bytes()
        self.suspects = {Path(os.fsdecode(name)) for name in self._noted.split(b"\0") if name}

    def note(self, sources: Sequence[SourceFile]) -> None:
        """The list is not synced to the disk, because a file cannot cause a power cut."""
        names = b"\0".join(os.fsencode(source.path) for source in sources)
        if names != self._noted:
            with suppress(OSError):
                self._path.write_bytes(names)
            self._noted = names


def read_in_subprocess(source: SourceFile, before: FileRecord | None) -> Contents | Unreadable:
    """A file fails only if it ends the process twice, as once may be a kill from outside."""
    command, task = [sys.executable, "-m", __name__], pickle.dumps((source, before))
    try:
        for _ in range(2):
            done = run(command, input=task, stdout=PIPE, timeout=PATIENCE_SECONDS)
            if done.returncode >= 0:
                break
    except TimeoutExpired:
        return Unreadable(f"Reading the file takes over {PATIENCE_SECONDS // 60} minutes.")
    if done.returncode < 0:
        return Unreadable(f"Reading the file ends the decoder: {strsignal(-done.returncode)}.")
    if done.returncode:
        return Unreadable("The file could not be read. The log says why.", lasting=False)
    reading: Contents | Unreadable = pickle.loads(done.stdout)
    return reading


if __name__ == "__main__":
    pillow.configure()
    source, before = pickle.load(sys.stdin.buffer)
    pickle.dump(read_file(source, before, is_known=lambda _: False), sys.stdout.buffer)
