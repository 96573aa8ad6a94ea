"""The station's commands as processes, with what Linux says of their time and memory."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edge_agoe.station.state import Station

# Settings for a run that must end on a hot laptop with a flat battery.
UNGOVERNED: dict[str, Any] = {"max_celsius": 1000, "min_free_mib": 0, "min_battery_percent": 0}
_PATIENCE_SECONDS = 1800


def seconds_for(station: Station, *arguments: object) -> float:
    start = time.perf_counter()
    with started(station, *arguments) as process:
        if process.wait():
            raise RuntimeError(log_of(station))
    return time.perf_counter() - start


@contextmanager
def watching(station: Station, *arguments: object) -> Iterator[int]:
    """Gives the daemon's process id, once it has nothing left to do."""
    with started(station, "watch", *arguments) as daemon:
        wait_for(lambda: "Watching" in log_of(station) or daemon.poll() is not None)
        if daemon.returncode is not None:
            raise RuntimeError(log_of(station))
        wait_until_idle(daemon.pid)
        yield daemon.pid


def wait_until_idle(pid: int) -> None:
    while True:
        before = cpu_seconds(pid)
        time.sleep(0.5)
        if cpu_seconds(pid) - before < 0.02:
            return


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The station stopped making progress.")
        time.sleep(0.01)


def log_of(station: Station) -> str:
    return station.folder.with_suffix(".log").read_text()


def cpu_seconds(pid: int) -> float:
    """From the clock that clock_getcpuclockid names. /proc counts only in hundredths."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_mib(pid: int) -> float:
    """0 once it has ended. getrusage would count the parent's memory, from before the exec."""
    with suppress(OSError):
        for kibibytes in re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(kibibytes) / 1024
    return 0


@contextmanager
def started(station: Station, *arguments: object) -> Iterator["subprocess.Popen[bytes]"]:
    command = [
        sys.executable,
        "-m",
        "edge_agoe",
        *map(str, (*arguments, "--state", station.folder)),
    ]
    environment = os.environ | station.settings.as_environment()
    with (
        station.folder.with_suffix(".log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
