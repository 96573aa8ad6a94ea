"""The peak memory of the second look and of the trainer, each in a new process."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

from benchmarks.device.processes import peak_mib
from edge_agoe.predict.second_look import BATCH, SecondLook
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station

_BATCHES = 4


def peak_of(work: Callable[[Station], None], station: Station) -> dict[str, list[float]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return {"Peak, MiB": [child.submit(_run, work, station.folder, station.settings).result()]}


def some_looks(station: Station) -> None:
    """Of frames with a box, so that both models run."""
    store = station.store
    due = [
        i for i in store.second_look.due(10**6, check_all=False) if store.detections.kept(i) != []
    ]
    batches = [due[start : start + BATCH] for start in range(0, _BATCHES * BATCH, BATCH)]
    with patch.object(store.second_look, "due", side_effect=[*batches, []]):
        SecondLook(station).finish()


def a_round_and_the_gate(station: Station) -> None:
    from edge_agoe.learn.benefit import update_benefit
    from edge_agoe.learn.trainer import Trainer  # torch, which the second look never has

    settings = station.settings.model_copy(update={"export_rounds": 1})
    trainer = Trainer(Station(station.folder, settings, station.store))
    for _ in range(2):
        trainer._do_next(judge_now=False, back_off=False)
    update_benefit(station)


def _run(work: Callable[[Station], None], folder: Path, settings: Settings) -> float:
    with open_station(folder, settings) as station:
        work(station)
    return peak_mib(os.getpid())
