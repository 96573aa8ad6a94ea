"""A new station's first frames, when it starts from the fleet and when it starts from nothing."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.fleet.services import Replica
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import label_images
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.learn.trainer import Trainer
from edge_agoe.replay.protocol import into_rounds
from edge_agoe.server import access, publishing
from edge_agoe.server.fleet import open_fleet
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.sync.exchange import Choices, sync

log = logging.getLogger(__name__)

NEIGHBOURS = 3


def measure_warm_start(dataset: Dataset, weights: Path, scale: Scale) -> Report:
    """The season so far is dealt by rounds to three stations, and a fourth gets what follows."""
    settings = Settings(
        weights=str(weights), detector="none", teacher="none", input_size=scale.input_size
    )
    rounds, dealt = in_time_order(dataset), 0
    rows: dict[str, dict[str, list[float]]] = defaultdict(dict)
    figure, axes = panels(len(scale.warm_starts))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-warm-")))
        server = stack.enter_context(Replica(scratch / "log", "--data", scratch / "server"))
        fleet = stack.enter_context(open_fleet(scratch / "server"))

        def new_station(name: str, linked: bool = True) -> Station:
            station = stack.enter_context(open_station(scratch / name, settings, create=True))
            initialise(station)
            if linked:
                sync(station, Choices(server.url, access.add_station(fleet, name)))
            return station

        def start(name: str, linked: bool, labelled: bool) -> None:
            station = new_station(f"{name} {dealt}", linked)
            wrong = _play(station, dataset, rounds[dealt:], scale.warm_frames, labelled)
            if linked:
                access.revoke(fleet, station.folder.name)
            rows[name][f"After {dealt} rounds"] = [100 * float(np.mean(wrong))]
            panel.plot(np.cumsum(wrong), label=name)
            log.info("%s, after %d rounds: %.1f%%.", name, dealt, 100 * np.mean(wrong))

        neighbours = [new_station(f"neighbour {number}") for number in range(NEIGHBOURS)]
        for panel, share in zip(axes, scale.warm_starts, strict=True):
            fresh, dealt = range(dealt, round(share * len(rounds))), round(share * len(rounds))
            for number, station in enumerate(neighbours):
                teach(
                    station,
                    dataset,
                    [p for i in fresh if i % NEIGHBOURS == number for p in rounds[i]],
                )
                Trainer(station).catch_up(judge_now=True)
                sync(station, Choices())
            publishing.publish(fleet, "neighbour 0", alone=True)
            start("One neighbour's model, no labels", linked=True, labelled=False)
            for station in neighbours:  # the gate's work gives each a head for that backbone
                sync(station, Choices())
            publishing.publish(fleet, "neighbour 0")
            start("The fleet's model, no labels", linked=True, labelled=False)
            start("The fleet's model, and labels", linked=True, labelled=True)
            start("Cold, with labels", linked=False, labelled=True)
            panel.set(title=f"After {dealt} rounds", xlabel="Frame", ylabel="Errors so far")
    for row in rows.values():
        row["Mean"] = [float(np.mean(list(row.values())))]
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return Report("warm", table(f"Error in %, first {scale.warm_frames} frames", rows, 1), figure)


def in_time_order(dataset: Dataset) -> list[list[Path]]:
    return into_rounds(list(dataset.labels), Settings().event_gap_seconds, dataset.in_class_folders)


def teach(station: Station, dataset: Dataset, paths: Sequence[Path]) -> None:
    label_images(
        station.store, ingest(station.store, Ingester(station), dataset, paths), "benchmark"
    )


def _play(
    station: Station, dataset: Dataset, rounds: list[list[Path]], frames: int, labelled: bool
) -> list[bool]:
    """Whether each first prediction was wrong. A round's labels come after it, as in a replay."""
    ingester, trainer = Ingester(station), Trainer(station)
    wrong: list[bool] = []
    for paths in rounds:
        truth = ingest(station.store, ingester, dataset, paths)
        wrong += (station.store.predictions.first(i).species not in truth[i] for i in truth)
        if len(wrong) >= frames:
            break
        if labelled:
            label_images(station.store, truth, "benchmark")
            trainer.catch_up()
    return wrong[:frames]
