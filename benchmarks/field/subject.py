"""A station under test, what was done to it, and what must hold whatever else has happened."""

import shutil
import signal
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.field.frames import deployment_of, name_of, species_of, write_frames, write_sheet
from benchmarks.field.processes import Command, Injection, Launcher
from edge_agoe.station.files import CONFIG, DATABASE
from edge_agoe.station.state import open_station

SETTINGS = {
    "input_size": 32,
    "round_labels": 8,
    "export_rounds": 2,
    "kept_models": 2,
    "patience_seconds": 0,
    # So the daemon starts no child, in which no fault could be injected and which would outlive a
    # power cut. The harness runs the second look and the trainer itself.
    "min_free_mib": 2**30,
}
DEPLOYMENTS, DEPLOYMENT_FRAMES = 200, 40


class Broken(Exception):
    pass


def require(holds: object, what: str) -> None:
    if not holds:
        raise Broken(what)


class Subject:
    """The state folder and its backups are under `disk`."""

    def __init__(self, scratch: Path, launcher: Launcher) -> None:
        self._scratch, self._launcher = scratch, launcher
        self.disk, self.inbox = scratch / "disk", scratch / "inbox"
        self.state = self.disk / "state"
        self.state.mkdir(parents=True)
        self.configure()
        self.frames = 0
        self._originals: dict[int, int] = {}
        self.offered: list[range] = []  # the frames of each sheet
        self.acknowledged: list[range] = []
        self.checkpoint_lost = False
        self.has_deployments = False

    def configure(self, **changes: int) -> None:
        lines = (f"{name} = {value}\n" for name, value in (SETTINGS | changes).items())
        (self.state / CONFIG).write_text("".join(lines))

    def start(self, *arguments: object, injection: Injection | None = None) -> Command:
        return self._launcher.start(*arguments, "--state", self.state, injection=injection)

    def run(self, *arguments: object, injection: Injection | None = None) -> Command:
        command = self.start(*arguments, injection=injection)
        require(command.wait() == 0, f"{arguments[0]} failed: {command.output}")
        return command

    def arrive(self, count: int) -> range:
        numbers = range(self.frames, self.frames + count)
        write_frames(self.inbox, numbers)
        self.frames += count
        self._originals |= self._signatures(numbers)
        return numbers

    def sheet(self, numbers: range) -> Path:
        self.offered.append(numbers)
        return write_sheet(self._scratch / f"{numbers.start}.csv", numbers)

    def teach(self, count: int) -> None:
        numbers = self.arrive(count)
        self.ingest()
        self.acknowledge(self.run("label", "--from", self.sheet(numbers)))

    def ingest(self) -> None:
        self.run("watch", self.inbox, "--once", "--no-learn")

    def acknowledge(self, command: Command) -> None:
        """A label counts as acknowledged once the command has said so, however it then ends."""
        require("Traceback" not in command.output, command.output)
        require(command.code in (0, 1, -signal.SIGKILL), f"It hung or crashed: {command.output}")
        if command.arguments[0] == "label" and " labelled" in command.output:
            self.acknowledged.append(self.offered[-1])

    def save(self, name: str = "saved") -> Callable[[], None]:
        """Returns what puts everything back as it is now."""
        saved = self._scratch / name
        shutil.rmtree(saved, ignore_errors=True)
        shutil.copytree(self.disk, saved)
        frames, offered, acknowledged = self.frames, list(self.offered), list(self.acknowledged)

        def go_back() -> None:
            shutil.rmtree(self.disk)
            shutil.copytree(saved, self.disk)
            for number in range(frames, self.frames):
                (self.inbox / name_of(number)).unlink()
                del self._originals[number]
            self.frames, self.offered, self.acknowledged = frames, offered[:], acknowledged[:]
            self.checkpoint_lost = False

        return go_back

    def check(self) -> None:
        """Restart the station on a new frame, and look at everything."""
        newest = self.arrive(1)[0]
        self.ingest()
        verdicts = self.query("pragma integrity_check") + self.query("pragma foreign_key_check")
        require(verdicts == [("ok",)], f"The database is damaged: {verdicts}")
        with open_station(self.state) as station:
            records = list(station.store.records.select())
            failures = station.store.records.failures()
            serving = station.store.models.serving().id
            deployments = station.store.deployments.all()
            checkpoint = station.store.rounds.checkpoint(station.store.models.start_of_run())
            if checkpoint and not self.checkpoint_lost:
                station.files.checkpoints.get(checkpoint)
        names = sorted(each.file for each in records)
        whole = not failures and names == list(map(name_of, range(self.frames)))
        require(whole, "An image is missing, failed or doubled.")
        require(self._originals == self._signatures(), "An original was touched.")
        by_name = {each.file: each for each in records}
        unseen = "select 1 from images where id not in (select image from detections)"
        require(not self.query(unseen), "The detector has missed an image.")
        listed = sum(each.state == "listed" for each in deployments.values())
        require(
            listed in (DEPLOYMENTS, DEPLOYMENTS * self.has_deployments), "A deployment is lost."
        )
        for number in range(self.frames) if listed else ():
            place = deployments[by_name[name_of(number)].deployment].name
            require(place == deployment_of(number, DEPLOYMENT_FRAMES), "An image is misplaced.")
        for sheet in self.offered:
            labels = ["; ".join(x.species for x in by_name[name_of(n)].labels) for n in sheet]
            unapplied = sheet not in self.acknowledged and not any(labels)
            require(unapplied or labels == list(map(species_of, sheet)), "A label is lost.")
        taken_up = "select total(labels) - (select count(round) from labels) from rounds"
        require(self.query(taken_up) == [(0,)], "Labels were taken up by two rounds.")
        last = by_name[name_of(newest)]
        predicted = (
            last.first_prediction and last.first_prediction.confidence
        ) or not self.acknowledged
        require(last.first_model == serving and predicted, "The model does not work.")

    def query(self, sql: str) -> list[Sequence[object]]:
        with closing(sqlite3.connect(self.state / DATABASE)) as database:
            return database.execute(sql).fetchall()

    def _signatures(self, numbers: range | None = None) -> dict[int, int]:
        return {
            n: (self.inbox / name_of(n)).stat().st_ctime_ns for n in numbers or range(self.frames)
        }
