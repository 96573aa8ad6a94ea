"""A round's time and memory, as the stored labels grow."""

import logging
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

from benchmarks.device.processes import peak_mib
from benchmarks.populate import labelled_scenes, populate
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.learn.trainer import Trainer
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station

log = logging.getLogger(__name__)


def measure_growth(weights: Path, scale: Scale) -> Report:
    """One station grows. Each round runs in a new process, as the daemon's trainer does."""
    settings = Settings(
        weights=str(weights),
        detector="none",
        teacher="none",
        input_size=scale.input_size,
        export_rounds=10**6,
    )
    seconds, mebibytes = [], []
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-growth-") as scratch,
        open_station(Path(scratch) / "state", settings, create=True) as station,
    ):
        initialise(station)
        scenes = labelled_scenes()
        for stored in scale.stored_labels:
            log.info("Storing %d labels.", stored)
            populate(station, scenes, stored, settings.round_labels)
            spawn = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, spawn) as trainer:
                took, peak = trainer.submit(_one_round, station.folder, settings).result()
            seconds.append(took)
            mebibytes.append(peak)
    rows = {
        f"{stored:,}": {"Seconds": [took], "Peak MiB": [peak]}
        for stored, took, peak in zip(scale.stored_labels, seconds, mebibytes, strict=True)
    }
    for before, row in pairwise(rows.values()):
        row["Time ratio"] = [row["Seconds"][0] / before["Seconds"][0]]
        row["Memory ratio"] = [row["Peak MiB"][0] / before["Peak MiB"][0]]
    figure, axes = panels(2)
    for panel, values, unit in zip(
        axes, (seconds, mebibytes), ("Seconds", "Peak MiB"), strict=True
    ):
        panel.plot(scale.stored_labels, values, "o-")
        panel.set(xscale="log", xlabel="Labels stored", ylabel=unit, ylim=(0, 1.2 * max(values)))
    return Report("growth", table("Labels stored", rows), figure)


def _one_round(folder: Path, settings: Settings) -> tuple[float, float]:
    with open_station(folder, settings) as station:
        before, start = station.store.rounds.count(), time.perf_counter()
        Trainer(station).catch_up()
        took = time.perf_counter() - start
        assert station.store.rounds.count() == before + 1
    return took, peak_mib(os.getpid())
