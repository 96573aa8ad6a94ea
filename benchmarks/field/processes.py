"""The station's commands as real processes, each with a fault injector inside.

They are forked from one that has imported PyTorch, or starting them would take most of the time.
"""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import count
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from edge_agoe.accuracy.comparison import Evidence
from edge_agoe.cli import main
from edge_agoe.learn import gate
from edge_agoe.store import Store
from edge_agoe.store.models import Model

NEVER = 2**30
_PATIENCE_SECONDS = 600
_PRELOADED = (
    *("torch._dynamo", "torch.onnx.utils", "onnx", "edge_agoe.learn.trainer"),
    *("edge_agoe.daemon.watcher", "edge_agoe.maintenance.restore"),
    *("edge_agoe.setup.initialisation", "edge_agoe.models.weights"),
    *("edge_agoe.sync.exchange", "httpcore", "edge_agoe.server.app", "alembic.command", __name__),
)


class Fault(IntEnum):
    """In the order of injector.c's."""

    NONE = 0
    KILL = 1
    POWER_CUT = 2
    FULL_DISK = 3
    FAILED_WRITE = 4
    CARD_PULLED = 5
    CLOCK_BACK = 6
    CLOCK_ON = 7
    LYING_DISK = 8  # a power cut that loses synced writes too, which the checks must notice


@dataclass(frozen=True)
class Injection:
    folder: Path
    fault: Fault = Fault.NONE
    step: int = NEVER  # past the last one, a power cut comes as the command ends


class Command:
    def __init__(self, arguments: list[str], log: Path, injection: Injection | None) -> None:
        context = multiprocessing.get_context("forkserver")
        self.arguments, self._log = arguments, log
        log.write_text("")
        self._process = context.Process(target=_run, args=(arguments, log, injection))
        self._process.start()

    @property
    def output(self) -> str:
        return self._log.read_text()

    @property
    def steps(self) -> int:
        return int(self._log.with_suffix(".steps").read_text())

    @property
    def code(self) -> int | None:
        return self._process.exitcode

    def wait(self, seconds: float = _PATIENCE_SECONDS) -> int | None:
        self._process.join(seconds)
        return self.code

    def kill(self) -> bool:
        """False if it had ended by itself."""
        self._process.kill()
        return self.wait() == -signal.SIGKILL


class Launcher:
    def __init__(self, logs: Path) -> None:
        self._logs, self._numbers = logs, count()

    def start(self, *arguments: object, injection: Injection | None = None) -> Command:
        log = self._logs / f"{next(self._numbers)}.log"
        return Command(list(map(str, arguments)), log, injection)


@contextmanager
def launcher(scratch: Path) -> Iterator[Launcher]:
    """It needs a C compiler. Whatever is still running at the end is killed."""
    library, source = scratch / "injector.so", Path(__file__).with_name("injector.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-O", "-o", library, source, "-ldl"], check=True)
    forkserver.set_forkserver_preload(list(_PRELOADED))
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # none survives a fork
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    with patch.dict(os.environ, {"LD_PRELOAD": str(library)} | threads | root):
        forkserver.ensure_running()
    try:
        yield Launcher(scratch)
    finally:
        for process in multiprocessing.active_children():
            process.kill()


def _promote(admit: Callable[..., None], store: Store, candidate: Model, distance: float) -> None:
    """No candidate gains on these frames, and a refusal has not a promotion's steps."""
    admit(store, candidate, distance)
    gate.record(store, Evidence(None, None), gate.Verdict("promoted", candidate, "By a test."))


def _run(arguments: list[str], log: Path, injection: Injection | None) -> None:
    output, injector = os.open(log, os.O_WRONLY | os.O_APPEND), ctypes.CDLL(None)
    for stream in (1, 2):
        os.dup2(output, stream)
    os.environ.pop("LD_PRELOAD")
    sys.argv[1:] = arguments
    if "--export-now" in arguments:
        patch.object(gate, "admit", partial(_promote, gate.admit)).start()
    if injection:
        injector.arm(bytes(injection.folder), injection.fault, injection.step, injection.step)
    try:
        main()
    finally:
        log.with_suffix(".steps").write_text(str(injector.steps_taken()))
        injector.cut_power()
