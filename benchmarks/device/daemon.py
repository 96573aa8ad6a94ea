"""The running daemon: how soon a file has its row, and the watcher's and the trainer's memory."""

import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.device.card import Card
from benchmarks.device.figure import Figure
from benchmarks.device.processes import (
    log_of,
    peak_mib,
    started,
    wait_for,
    wait_until_idle,
    watching,
)
from benchmarks.scale import Scale
from edge_agoe.labelling.changes import label_images
from edge_agoe.models.teacher import as_embedding
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.records.boxes import WHOLE
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station

_ALREADY_SEEN = 0.82


def measure_daemon(station: Station, card: Card, inbox: Path, scale: Scale) -> Iterator[Figure]:
    """At rest; through rounds, a candidate and its gate; and through a swap of the backbone."""
    store, trainer_peaks = station.store, [0.0]
    one_arrival = _arrivals(station, card, inbox)

    def trainer_peak() -> float:
        trainer_peaks.append(_peak_of(station, "trainer"))
        return trainer_peaks[-1]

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
    yield from map(_latency, ("at rest", "in rounds", "in a swap"), (at_rest, in_rounds, in_swap))
    yield Figure("The watcher's peak, with a full memory and a swap, MiB", watcher_peak, 250)
    yield Figure(
        "The trainer's peak, with the candidate and the gate, MiB", max(trainer_peaks), 1536
    )


def measure_beside_teacher(
    station: Station, with_teacher: Settings, card: Card, inbox: Path, scale: Scale
) -> Iterator[Figure]:
    """With the detector, while the teacher goes through the last labelled images, and a refit."""
    initialise(station := replace(station, settings=with_teacher))
    _look_at_most(station)
    one_arrival = _arrivals(station, card, inbox)
    with started(station, "watch", inbox, "--no-learn") as daemon:
        wait_for(lambda: _peak_of(station, "second look"))
        seconds = [one_arrival() for _ in range(scale.arrivals)]
        _correct_labels(station)
        seconds += [one_arrival() for _ in range(scale.arrivals)]
        assert _peak_of(station, "second look"), "The teacher finished too soon."
        peak = peak_mib(daemon.pid)
    yield _latency("with the detector, beside the teacher", seconds)
    yield Figure("The watcher's peak, with the detector, both heads and a refit, MiB", peak, 350)


def _look_at_most(station: Station) -> None:
    """Enough for the teacher to have a head. To save time, a frame's output serves its crop too."""
    store, images = station.store, range(1, station.store.images.counts().images + 1)
    Settler(station).settle(images)
    file, model = store.second_look.teacher(), store.second_look.teacher_model()
    assert file
    assert model
    run = cache(partial(station.load_teacher(file).run, is_crop=False))  # the scenes repeat
    with store.transaction():
        for image in images[: int(_ALREADY_SEEN * len(images))]:
            for box in WHOLE, best_box_of(store, image):
                store.embeddings.put(
                    model.id, image, as_embedding(run(store.copies.of(image))), box
                )
            store.second_look.mark_done(image)
        store.heads.advance()
    settle_all(station)


def _arrivals(station: Station, card: Card, inbox: Path) -> Callable[[], float]:
    """Each call writes a file, and returns the seconds until it has its row."""
    pauses = random.Random(0)
    inbox.mkdir()

    def one_arrival() -> float:
        time.sleep(pauses.uniform(0, 0.3))
        (path,) = card.write(inbox, 1)
        start = time.perf_counter()
        wait_for(lambda: station.store.files.at(path))
        return time.perf_counter() - start

    return one_arrival


def _latency(when: str, seconds: Sequence[float]) -> Figure:
    name = f"From a whole file to its row {when}, 95th percentile, s"
    return Figure(name, float(np.percentile(seconds, 95)), at_most=1)


def _peak_of(station: Station, child: str) -> float:
    """0 unless it is running."""
    processes = re.findall(rf"{child} \(process (\d+)", log_of(station))
    return peak_mib(int(processes[-1])) if processes else 0


def _correct_labels(station: Station) -> None:
    """Enough of them for a candidate to fall due."""
    count = station.settings.round_labels * (station.settings.export_rounds + 1)
    images = [example.image for example in station.store.labels.examples()[-count:]]
    label_images(station.store, dict.fromkeys(images, frozenset(["stranger"])), "benchmark")
