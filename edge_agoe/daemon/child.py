"""A command that the daemon runs as a process, with its settings and at the lowest priority."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from edge_agoe.station.settings import Settings

LOWEST_PRIORITY = 19


class ChildProcess:
    """One run at a time. Each is written so that a stop at any moment loses nothing."""

    def __init__(self, command: Sequence[str], settings: Settings) -> None:
        self._command = command
        self._settings = settings.as_environment()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        """True until it has been collected."""
        return self._process is not None

    def start(self) -> int:
        """Returns its process id."""
        self._process = subprocess.Popen(
            self._command,
            env=os.environ | self._settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, LOWEST_PRIORITY)
        return self._process.pid

    def collect(self) -> int | None:
        """The exit code of a run that has just ended."""
        code = self._process.poll() if self._process else None
        if code is not None:
            self._process = None
        return code

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._process = None
