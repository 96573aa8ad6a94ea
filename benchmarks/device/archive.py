"""A station with one season's images stored, beside one with ten times as many.

The rows and embeddings are real, but the small copies and the files are empty.
"""

import logging
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.device import processes
from benchmarks.device.card import Card
from benchmarks.device.figure import Figure
from benchmarks.populate import store_images
from benchmarks.scale import Scale
from edge_agoe.station.state import Station

log = logging.getLogger(__name__)

_BOUNDS = {"Idle CPU, % of a core": 0.5, "status, s": 0.5, "label for one file, s": 0.5}
_FIRST_SCAN = "Start-up and the first scan, s"


def measure_archive(stations: Sequence[Station], card: Card, scale: Scale) -> Iterator[Figure]:
    """Each station's images are all still in its watched folder. The two take turns."""
    inboxes = [station.folder.with_suffix(".inbox") for station in stations]
    for station, inbox, count in zip(stations, inboxes, scale.stored_images, strict=True):
        log.info("Storing %d images.", count)
        store_images(station, inbox, count)
    seen: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in stations])
    with ExitStack() as stack:
        pids = []
        for side, station in enumerate(stations):
            start = time.perf_counter()
            pids.append(
                stack.enter_context(processes.watching(station, inboxes[side], "--no-learn"))
            )
            seen[_FIRST_SCAN][side].append(time.perf_counter() - start)
        before = list(map(processes.cpu_seconds, pids))
        time.sleep(scale.idle_seconds)
        for side, pid in enumerate(pids):
            share = (processes.cpu_seconds(pid) - before[side]) / scale.idle_seconds
            seen["Idle CPU, % of a core"][side].append(100 * share)
        for turn in range(scale.turns):
            for side, station in enumerate(stations):
                took = _ingest(station, card, inboxes[side] / f"new {turn}", scale.card_files // 16)
                seen["Ingest, ms an image"][side].append(1000 * took)
        for side, pid in enumerate(pids):
            seen["The watcher's peak, MiB"][side].append(processes.peak_mib(pid))
    for _ in range(scale.turns):
        for side, station in enumerate(stations):
            export = "export", "--output", station.folder.with_suffix(".csv")
            seen["export, s"][side].append(processes.seconds_for(station, *export))
    for turn in range(2 * scale.turns):
        for side, station in enumerate(stations):
            seen["status, s"][side].append(processes.seconds_for(station, "status"))
            took = processes.seconds_for(station, "label", f"{turn:07}.jpg", "--as", "fox")
            seen["label for one file, s"][side].append(took)
    for name, sides in seen.items():
        few, many = map(statistics.median, sides)
        for count, value in zip(scale.stored_images, (few, many), strict=True):
            yield Figure(f"{name}, with {count:,} stored", value, _BOUNDS.get(name))
        yield Figure(
            f"{name}, ratio", many / few, None if name in (_FIRST_SCAN, "export, s") else 1.25
        )


def _ingest(station: Station, card: Card, folder: Path, count: int) -> float:
    waiting_room = station.folder.with_suffix(".card")
    paths = [folder / path.name for path in card.write(waiting_room, count)]
    start = time.perf_counter()
    waiting_room.rename(folder)
    for path in paths:
        processes.wait_for(lambda path=path: station.store.files.at(path))  # type: ignore[misc]
    return (time.perf_counter() - start) / count
