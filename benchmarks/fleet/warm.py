"""A new station's first events at unseen sites, when it starts from a release and from nothing.

A site is a folder. One station replays two thirds of them, under the default gate, and its model is
published. The other sites' frames go in time order to one new station after another.
"""

import logging
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.fleet.services import Replica
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.errors import Refusal
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import label_images
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.predict.rollback import roll_back
from edge_agoe.replay.cache import scratch_stations
from edge_agoe.replay.protocol import into_rounds, stream_of
from edge_agoe.replay.stream import play
from edge_agoe.server import access, publishing
from edge_agoe.server.fleet import open_fleet
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station
from edge_agoe.sync.exchange import Choices, sync

log = logging.getLogger(__name__)


def measure_warm_start(
    dataset: Dataset, settings: Settings, cache: Path | None, scale: Scale
) -> Report:
    rows = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
    for seed in range(scale.seeds):
        seeded = settings.model_copy(update={"seed": seed})
        for start, labels, error in _errors(dataset, seeded, cache, scale.warm_events):
            rows[start][labels].append(error)
            log.info("%s, %s, seed %d: %.1f%%.", start, labels.lower(), seed, error)
    figure, (panel,) = panels(1)
    panel.barh(list(rows), [np.mean(row["With labels"]) for row in rows.values()])
    return Report("warm", table(f"Error in %, first {scale.warm_events} events", rows, 1), figure)


def in_time_order(dataset: Dataset) -> list[list[Path]]:
    return into_rounds(list(dataset.labels), Settings().event_gap_seconds, dataset.in_class_folders)


def teach(station: Station, dataset: Dataset, paths: Sequence[Path]) -> None:
    label_images(
        station.store, ingest(station.store, Ingester(station), dataset, paths), "benchmark"
    )


def _errors(
    dataset: Dataset, settings: Settings, cache: Path | None, events: int
) -> Iterator[tuple[str, str, float]]:
    (seen, unseen), numbers = _by_site(dataset, settings.seed), count()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-warm-")))
        server = stack.enter_context(Replica(scratch / "log", "--data", scratch / "server"))
        fleet = stack.enter_context(open_fleet(scratch / "server"))
        old_station, new_station = (
            stack.enter_context(scratch_stations(dataset, settings, cache)) for _ in range(2)
        )

        def error(*, linked: bool, labelled: bool) -> float:
            rounds, wrong = in_time_order(unseen), list[bool]()
            while rounds:
                with new_station() as new:
                    if linked:
                        name = f"new {next(numbers)}"
                        sync(new, Choices(server.url, access.add_station(fleet, name)))
                        access.revoke(fleet, name)
                        assert new.store.models.serving().weights == store.models.serving().weights
                    wrong += _first_events(new, unseen, rounds, events, labelled)
            return 100 * float(np.mean(wrong))

        yield "No release", "With labels", error(linked=False, labelled=True)
        old = stack.enter_context(old_station())
        play(old, stream_of(seen, settings), adapts=True)
        store, link = old.store, Choices(server.url, access.add_station(fleet, "old"))
        for start in "What serves after the rounds", "The starting backbone with that head":
            sync(old, link)
            log.info("Publishing the model of round %s.", store.models.serving().round)
            publishing.publish(fleet, "old", store.models.serving().id, alone=True)
            yield start, "With labels", error(linked=True, labelled=True)
            yield start, "With none", error(linked=True, labelled=False)
            if store.models.serving() != store.models.frozen():
                roll_back(store, old.files.models, store.models.frozen().id)


def _by_site(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    sites = sorted({path.parent for path in dataset.labels})
    if len(sites) < 3 or dataset.in_class_folders:
        raise Refusal(f"{dataset.root} needs a labels.csv, and three folders of sites or more.")
    unseen = set(random.Random(seed).sample(sites, len(sites) // 3))
    labels: tuple[dict[Path, frozenset[str]], ...] = {}, {}
    for path, species in dataset.labels.items():
        labels[path.parent in unseen][path] = species
    return replace(dataset, labels=labels[0]), replace(dataset, labels=labels[1])


def _first_events(
    station: Station, dataset: Dataset, rounds: list[list[Path]], events: int, labelled: bool
) -> Iterator[bool]:
    """Whether each first prediction was wrong. It takes the rounds that it plays off the list."""
    store, ingester = station.store, Ingester(station)
    while rounds and store.images.counts().events < events:
        truth = ingest(store, ingester, dataset, rounds.pop(0))
        for image in (image for image in truth if store.images.event_of(image) <= events):
            yield store.predictions.first(image).species not in truth[image]
        if labelled:
            label_images(store, truth, "benchmark")
