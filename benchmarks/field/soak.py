"""One daemon through a season's images, with labels, rounds and sync, and a small budget.

Each card is a deployment of its own, and comes once the teacher has seen the one before. The run
fails on a lost image or label, or a logged error.
"""

import logging
import os
import re
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.device.processes import UNGOVERNED, cpu_seconds, log_of, seconds_for, watching
from benchmarks.field.frames import name_of, write_deployments, write_frames, write_sheet
from benchmarks.field.models import write_models
from benchmarks.field.subject import require
from benchmarks.fleet.services import Replica
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.formats.label_files import read_labels
from edge_agoe.labelling.changes import label_sheet
from edge_agoe.learn.schedule import learning_due
from edge_agoe.server import access
from edge_agoe.server.fleet import open_fleet
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.sync.exchange import Choices, sync

log = logging.getLogger(__name__)

LABELS_A_CARD = 32
_PARTS = 5
_DISK = "The state folder's peak, MiB"


def soak(weights: Path, scale: Scale) -> Report:
    """A card arrives whole, some of it is labelled, and the next comes once those are learned."""
    settings = Settings(
        weights=str(weights),
        input_size=32,
        storage_mib=scale.soak_mib,
        memory_size=128,  # so that it is full within the first fifth
        sync_seconds=60,
        scan_seconds=scale.soak_card / 200,  # which is also the rest between second looks
        **UNGOVERNED,
    )
    seen: dict[str, list[float]] = defaultdict(list)
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-soak-") as name,
        Replica((scratch := Path(name).resolve()) / "log", "--data", scratch / "fleet") as server,
        open_fleet(scratch / "fleet") as fleet,
        open_station(
            scratch / "state", settings.model_copy(update=write_models(scratch)), create=True
        ) as station,
    ):
        initialise(station)
        sync(station, Choices(server.url, access.add_station(fleet, "soak")))
        (inbox := scratch / "inbox").mkdir()
        cards = scale.soak_images // scale.soak_card
        sheet = write_deployments(scratch / "deployments.csv", inbox, cards, scale.soak_card)
        seconds_for(station, "deployments", "import", sheet)
        with watching(station, inbox) as daemon:
            for first in range(0, scale.soak_images, scale.soak_card):
                figures = _one_card(station, daemon, inbox, range(first, first + scale.soak_card))
                log.info("%d images: %s", first + scale.soak_card, figures)
                for measure, value in figures.items():
                    seen[measure].append(value)
        store = station.store
        counts, labelled = store.images.counts(), store.labels.count_images()
        require((counts.images, counts.failed) == (scale.soak_images, 0), log_of(station))
        require(labelled == LABELS_A_CARD * len(seen[_DISK]), "A label is lost.")
        placed = [store.deployments.contents(each) for each in store.deployments.all().values()]
        require(
            [each.images for each in placed] == [scale.soak_card] * cards, "A card is misplaced."
        )
        require(not re.search("Traceback|Error|Trying again", log_of(station)), log_of(station))
        totals = (
            f"{store.rounds.count()} rounds, {len(store.models.decisions()) - 1} candidates, "
            f"{store.sync.report_number.get()} reports to the server, and "
            f"{store.copies.count_evicted():,} images evicted to fit {scale.soak_mib} MiB."
        )
    return _report(seen, scale, totals)


def _one_card(station: Station, daemon: int, inbox: Path, numbers: range) -> dict[str, float]:
    folder, peak = inbox / str(numbers.start), 0

    def pause() -> None:
        nonlocal peak
        require(_status(daemon, "VmRSS"), log_of(station))
        with suppress(FileNotFoundError):
            peak = max(peak, sum(path.stat().st_size for path in station.folder.rglob("*")))
        time.sleep(0.1)

    write_frames(inbox.with_name("card"), numbers)
    start, cpu = time.perf_counter(), cpu_seconds(daemon)
    inbox.with_name("card").rename(folder)
    while station.store.files.latest_id() < numbers.stop or not station.store.files.at(
        folder / name_of(numbers[-1])
    ):
        pause()
    took, cpu = time.perf_counter() - start, cpu_seconds(daemon) - cpu
    sheet = write_sheet(inbox.with_name("sheet.csv"), numbers[-LABELS_A_CARD:])
    label_sheet(station.store, read_labels(sheet), sheet)
    looks = station.store.second_look
    while looks.is_due(check_all=False) or learning_due(station.store, station.settings):
        pause()
    return {
        "Time an image, ms": 1000 * took / len(numbers),
        "The daemon's CPU time an image, ms": 1000 * cpu / len(numbers),
        "The daemon's memory, MiB": _status(daemon, "VmRSS") / 1024,
        "Its open files": len(os.listdir(f"/proc/{daemon}/fd")),
        "Its threads": _status(daemon, "Threads"),
        _DISK: peak / 2**20,
    }


def _status(pid: int, name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def _report(seen: dict[str, list[float]], scale: Scale, totals: str) -> Report:
    cards = np.arange(len(seen[_DISK]))
    parts = np.array_split(cards, min(_PARTS, len(cards)))
    rows = {
        measure: {
            f"To {(part[-1] + 1) * scale.soak_card:,}": [
                float((np.max if measure == _DISK else np.median)(np.array(values)[part]))
            ]
            for part in parts
        }
        for measure, values in seen.items()
    }
    figure, axes = panels(len(seen))
    for panel, (measure, values) in zip(axes, seen.items(), strict=True):
        panel.plot((cards + 1) * scale.soak_card, values)
        panel.set(title=measure, xlabel="Images", ylim=0)
    return Report("soak", f"{table('', rows, 1)}\n\n{totals}", figure)
