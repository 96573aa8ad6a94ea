"""The fault harness: each fault at each step of each job, damaged files, and random kills.

A preloaded library counts the commands' disk and network operations. Kills and power cuts strike
each in turn, and a power cut discards a random half of the unsynced writes, but no renames. A full
disk (lasting ENOSPC) or a failed write (one EIO) strikes every third. A pulled card fails halfway
through a read, and clocks jump by 20 years. No candidate gains on these frames, so the gate's
verdict is turned into a promotion.
"""

import logging
import re
import shutil
import signal
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random

from benchmarks.field.frames import write_deployments
from benchmarks.field.models import write_models
from benchmarks.field.processes import Fault, Injection, Launcher, launcher
from benchmarks.field.subject import DEPLOYMENT_FRAMES, DEPLOYMENTS, Broken, Subject, require
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.errors import Refusal

log = logging.getLogger(__name__)

JOBS = (
    *("Init", "Deployments", "Intake", "Label", "Second look", "Round", "Export and promotion"),
    *("At rest", "Sync", "Release", "Backup", "Restore", "At random"),
)

_KILLS = Fault.KILL, Fault.POWER_CUT
_WRITES = Fault.FULL_DISK, Fault.FAILED_WRITE
_QUICK = "Intake", "Label"
_FOUNDING = "Init", "Restore"  # which leave a station only once they have ended
_JUDGE = "adapt", "--export-now"
_CLOCKS = Fault.CLOCK_BACK, Fault.CLOCK_ON
# Whatever a repeated job must leave as an unbroken one does. A hash stands for the weights.
_OUTCOME = """
    select (select group_concat(checkpoint) from rounds), (select count(*) from labels),
        (select group_concat(outcome || serving || coalesce(candidate, '')) from decisions),
        (select group_concat(model || sent) from outbox),
        (select count(*) from deployments where state = 'listed')
"""
_PROGRESS = """
    select (select count(*) from images), (select count(*) from labels),
        (select count(*) from rounds), (select count(*) from decisions)
"""
# In seconds, of the daemon, a label, the trainer and a sync. Most are killed in mid-work.
_MEAN_LIVES = 0.8, 0.2, 4.0, 1.5

Beside = Callable[[], AbstractContextManager[object]]


def try_faults(weights: Path, scale: Scale, jobs: Collection[str]) -> Report:
    """Raises `Broken` at the first thing that does not hold."""
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-faults-") as name,
        launcher(scratch := Path(name).resolve()) as commands,
    ):
        harness = Harness(subject := Subject(scratch, commands), commands, scale, jobs)
        harness.run(weights)
        ((images, labels, rounds, decisions),) = subject.query(_PROGRESS)
    tally = harness.tally | {"All": sum(harness.tally.values(), Counter())}
    figure, (panel,) = panels(1)
    panel.barh(list(harness.tally), [each.total() for each in harness.tally.values()])
    panel.set(xlabel="Faults that it came through")
    rows = {job: {fault: [n] for fault, n in each.items()} for job, each in tally.items()}
    totals = (
        f"In the end: {images} images, {labels} labels, {rounds} rounds, {decisions} decisions."
    )
    return Report("faults", f"{table('', rows, 0)}\n\n{totals}", figure)


class Harness:
    def __init__(
        self, subject: Subject, commands: Launcher, scale: Scale, jobs: Collection[str] = JOBS
    ) -> None:
        """The other jobs run with no fault."""
        self._jobs = jobs
        self._subject, self._commands, self._scale = subject, commands, scale
        self._random, self._port = Random(0), "0"
        self._fleet = subject.disk.with_name("fleet")
        self.tally: dict[str, Counter[str]] = defaultdict(Counter)

    def run(self, weights: Path) -> None:
        """Each job leaves the station ready for the next."""
        subject, backups = self._subject, self._subject.disk / "backups"
        models = write_models(self._fleet.parent).items()
        init = ["init", "--weights", weights, *(f"--{role}={path}" for role, path in models)]
        self._at_each_step("Init", init)
        subject.teach(48)
        sheet = self._fleet.with_name("deployments.csv")
        write_deployments(sheet, subject.inbox, DEPLOYMENTS, DEPLOYMENT_FRAMES)
        self._at_each_step("Deployments", ["deployments", "import", sheet])
        subject.has_deployments = True
        numbers = subject.arrive(16)
        self._at_each_step("Intake", ["watch", subject.inbox, "--once", "--no-learn"])
        self._at_each_step("Label", ["label", "--from", subject.sheet(numbers)])
        self._at_each_step("Second look", ["second-look"])
        subject.configure(round_labels=64, export_rounds=99)
        self._at_each_step("Round", ["adapt"])
        self._at_each_step("Export and promotion", _JUDGE)
        require(
            subject.query("select 1 from decisions where outcome = 'promoted'"), "No promotion."
        )
        subject.configure()
        if "At rest" in self._jobs:
            self._damage_files()
        first_sync = self._enrol("north")
        shutil.copytree(self._fleet, self._fleet.with_suffix(".new"))
        self._at_each_step("Sync", first_sync, partial(self._server, afresh=True))
        self._at_each_step("Release", ["sync", "--usb", self._publish(init)])
        backups.mkdir()
        self._at_each_step("Backup", ["backup", backups])
        shutil.rmtree(backups)
        subject.run("backup", backups)
        self._at_each_step("Restore", ["restore", backups, "--replace"])
        if "At random" in self._jobs:
            with self._server():
                self._kill_at_random()

    def _at_each_step(
        self, job: str, command: Sequence[object], beside: Beside = nullcontext
    ) -> None:
        """After the fault and the checks, the job is run again, and must end as an unbroken one."""
        subject, go_back = self._subject, self._subject.save()
        with beside():
            steps = subject.run(*command, injection=Injection(subject.disk)).steps
        expected = subject.query(_OUTCOME)
        log.info("%s has %d steps.", job, steps)
        for injection in self._injections(job, steps) if job in self._jobs else ():
            go_back()
            with _named(f"{job}, {injection}"), beside():
                (broken := subject.start(*command, injection=injection)).wait()
                subject.acknowledge(broken)
                if job not in _FOUNDING:
                    as_broken = subject.save("broken")  # a round would learn from the check's frame
                    subject.check()
                    as_broken()
                subject.acknowledge(subject.run(*command))
                require(subject.query(_OUTCOME) == expected, "It ended unlike an unbroken run.")
                if job in _FOUNDING:
                    subject.check()
            if injection.fault not in _KILLS or broken.code == -signal.SIGKILL:
                self.tally[job][injection.fault.name.capitalize().replace("_", " ")] += 1
        if job in self.tally:
            log.info("It came through %s.", dict(self.tally[job]))

    def _injections(self, job: str, steps: int) -> list[Injection]:
        """A kill and a power cut take the steps in turn. Writes fail at every third."""
        disk, inbox, every = self._subject.disk, self._subject.inbox, range(1, steps + 1)
        sorts = [
            [Injection(disk, _KILLS[step % 2], step) for step in every],
            [Injection(disk, Fault.POWER_CUT)],
            [Injection(disk, _WRITES[step % 2], step) for step in every[::3]],
            [Injection(disk, fault, self._random.choice(every)) for fault in _CLOCKS],
        ]
        if job == "Intake":
            sorts.append([Injection(inbox, Fault.CARD_PULLED, read) for read in range(1, 17)])
        if self._scale.every_fault:
            return list(chain.from_iterable(sorts))
        return [self._random.choice(each) for each in sorts[: None if job in _QUICK else 1]]

    def _damage_files(self) -> None:
        subject, go_back = self._subject, self._subject.save()
        files = sorted(p for p in subject.state.rglob("*.*") if re.match("[0-9a-f]{64}", p.name))
        trials = [(path, harm) for path in files for harm in (_flip, _cut, Path.unlink)]
        for path, harm in trials if self._scale.every_fault else [self._random.choice(trials)]:
            with _named(f"{harm.__name__} on {path}"):
                harm(path)
                subject.checkpoint_lost = path.parent.name == "checkpoints"
                subject.check()
                rounds = subject.query("select count(*) from rounds")
                subject.configure(round_labels=16, export_rounds=99)
                subject.teach(16)
                subject.run("adapt")
                require(subject.query("select count(*) from rounds") > rounds, "Learning stopped.")
            self.tally["At rest"]["Damaged file"] += 1
            go_back()

    def _kill_at_random(self) -> None:
        """One station lives through them all. The four commands run together, and die in turn."""
        subject, tally = self._subject, self.tally["At random"]
        while tally.total() < self._scale.random_kills:
            numbers = subject.arrive(4)
            jobs = [
                ("watch", subject.inbox, "--no-learn"),
                ("label", "--from", subject.sheet(numbers)),
                ("adapt",),
                ("sync",),
            ]
            with _named(f"After {tally.total()} random kills"):
                started, running = time.monotonic(), [subject.start(*job) for job in jobs]
                lives = [self._random.expovariate(1 / mean) for mean in _MEAN_LIVES]
                for life, command in sorted(zip(lives, running, strict=True), key=lambda p: p[0]):
                    command.wait(max(0, started + life - time.monotonic()))
                    tally["Kill"] += command.kill()
                    require(command.code != 1, command.output)
                    subject.acknowledge(command)
                subject.check()
        for job in ("adapt", "sync"):
            subject.run(job)
        subject.check()
        require(not subject.query("select 1 from outbox where not sent"), "A model was never sent.")

    def _enrol(self, name: str) -> list[object]:
        """Returns the command for the first sync."""
        with self._server():
            token = re.findall(r"agoe1_\S+", self._operate("add-station", name))[0]
        return ["sync", "--server", f"http://127.0.0.1:{self._port}", "--token", token]

    def _publish(self, init: Sequence[object]) -> Path:
        """A neighbour's model, on the stick that is returned."""
        south = Subject(self._fleet.with_name("south"), self._commands)
        south.frames, stick = 10**5, self._subject.disk / "stick"
        south.configure(round_labels=64)
        south.run(*init)
        south.teach(64)
        south.run(*_JUDGE)
        first_sync = self._enrol("south")
        with self._server():
            south.run(*first_sync)
        self._operate("publish", "south")
        stick.mkdir()
        self._operate("usb", stick)
        return stick

    def _operate(self, *arguments: object) -> str:
        command = self._commands.start("server", *arguments, "--data", self._fleet)
        require(command.wait() == 0, command.output)
        return command.output

    @contextmanager
    def _server(self, *, afresh: bool = False) -> Iterator[None]:
        if afresh:
            shutil.rmtree(self._fleet)
            shutil.copytree(self._fleet.with_suffix(".new"), self._fleet)
        flags = "--data", self._fleet, "--port", self._port, "--requests-per-minute", 10**6
        server = self._commands.start("server", "run", *flags)
        try:
            while not (found := re.search(r"Serving on \S+:(\d+)\n", server.output)):
                require(server.wait(0.02) is None, server.output)
            self._port = found[1]
            yield
        finally:
            server.kill()


@contextmanager
def _named(trial: str) -> Iterator[None]:
    try:
        yield
    except (Broken, Refusal) as fault:
        raise Broken(f"{trial}: {fault}") from fault


def _flip(path: Path) -> None:
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def _cut(path: Path) -> None:
    path.write_bytes(b"")
