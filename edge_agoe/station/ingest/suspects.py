"""The files that a daemon was reading when it died.

One that crashes a decoder, or exhausts the memory, would do so again after every restart. So the
next daemon reads each of them in a process apart, which is this module run as a program.
"""

import os
import pickle
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, TimeoutExpired, run

from edge_agoe.station.ingest.inbox import Arrival
from edge_agoe.station.ingest.readings import Failure, Picture, read_file
from edge_agoe.station.store.files import Sighting

# Enough to hash the largest clip on a slow card, and less than the service's watchdog allows.
PATIENCE_SECONDS = 600


class InHand:
    def __init__(self, state: Path) -> None:
        self._path, self._noted = state / "in-hand", b""
        with suppress(OSError):
            self._noted = self._path.read_bytes()
        self.suspects = {Path(os.fsdecode(name)) for name in self._noted.split(b"\0") if name}

    def note(self, arrivals: Sequence[Arrival]) -> None:
        """It is never synced, as a power cut is no file's fault."""
        names = b"\0".join(os.fsencode(arrival.path) for arrival in arrivals)
        if names != self._noted:
            with suppress(OSError):
                self._path.write_bytes(names)
            self._noted = names


def read_apart(arrival: Arrival, before: Sighting | None) -> Picture | Failure:
    """It takes two deaths to convict a file, as one may be a kill from outside."""
    command, task = [sys.executable, "-m", __name__], pickle.dumps((arrival, before))
    try:
        for _ in range(2):
            done = run(command, input=task, stdout=PIPE, timeout=PATIENCE_SECONDS)
            if done.returncode >= 0:
                break
    except TimeoutExpired:
        return Failure(f"Reading the file takes over {PATIENCE_SECONDS // 60} minutes.")
    if done.returncode < 0:
        return Failure(f"Reading the file ends the decoder: {signal.strsignal(-done.returncode)}.")
    if done.returncode:
        return Failure("The file could not be read. The log says why.", lasting=False)
    reading: Picture | Failure = pickle.loads(done.stdout)
    return reading


if __name__ == "__main__":
    arrival, before = pickle.load(sys.stdin.buffer)
    pickle.dump(read_file(arrival, before, is_known=lambda _: False), sys.stdout.buffer)
