"""The running daemon: how soon a file has its row, and the watcher's and the trainer's memory."""

import random
import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.device.card import Card
from benchmarks.device.figure import Figure
from benchmarks.device.processes import log_of, peak_mib, wait_for, wait_until_idle, watching
from benchmarks.scale import Scale
from edge_agoe.labelling.changes import label_images
from edge_agoe.station.state import Station


def measure_daemon(station: Station, card: Card, inbox: Path, scale: Scale) -> Iterator[Figure]:
    """At rest; through rounds, a candidate and its gate; and through a swap of the backbone."""
    store, pauses = station.store, random.Random(0)
    trainer_peaks = [0.0]

    def trainer_peak() -> float:
        started = re.findall(r"trainer \(process (\d+)", log_of(station))
        trainer_peaks.append(peak_mib(int(started[-1])) if started else 0)
        return trainer_peaks[-1]

    def one_arrival() -> float:
        time.sleep(pauses.uniform(0, 0.3))
        (path,) = card.write(inbox, 1)
        start = time.perf_counter()
        wait_for(lambda: store.files.at(path))
        return time.perf_counter() - start

    inbox.mkdir()
    with watching(station, inbox) as pid:
        at_rest, in_rounds = [one_arrival() for _ in range(scale.arrivals)], []
        decisions = len(store.models.decisions())
        _correct_labels(station)
        wait_for(trainer_peak)
        while trainer_peak():
            in_rounds.append(one_arrival())
        assert len(store.models.decisions()) > decisions, log_of(station)
        with store.transaction():
            store.models.decide(
                "promoted", store.models.latest_candidate().id, "To measure a swap."
            )
        in_swap = [one_arrival() for _ in range(scale.arrivals)]
        wait_until_idle(pid)
        watcher_peak = peak_mib(pid)
    for when, seconds in (("at rest", at_rest), ("in rounds", in_rounds), ("in a swap", in_swap)):
        name = f"From a whole file to its row {when}, 95th percentile, s"
        yield Figure(name, float(np.percentile(seconds, 95)), at_most=1)
    yield Figure("The watcher's peak, with a full memory and a swap, MiB", watcher_peak, 250)
    yield Figure(
        "The trainer's peak, with the candidate and the gate, MiB", max(trainer_peaks), 1536
    )


def _correct_labels(station: Station) -> None:
    """Enough of them for a candidate to fall due."""
    count = station.settings.round_labels * (station.settings.export_rounds + 1)
    images = [example.image for example in station.store.labels.examples()[-count:]]
    label_images(station.store, dict.fromkeys(images, frozenset(["stranger"])), "benchmark")
