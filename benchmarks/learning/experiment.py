"""One station takes in a whole labelled folder, and each part then measures something on it."""

from collections.abc import Collection
from itertools import chain
from pathlib import Path

from benchmarks.learning import actions, cold_start, gate, memory, optimizers
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import label_images
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.predict.second_look import finish_second_look
from edge_agoe.predict.settle import settle_all
from edge_agoe.replay.cache import scratch_stations
from edge_agoe.replay.protocol import into_rounds
from edge_agoe.station.settings import Settings

PARTS = "cold-start", "actions", "gate", "optimizers", "memory"


def weigh_learning(
    dataset: Dataset,
    settings: Settings,
    cache: Path | None,
    scale: Scale,
    parts: Collection[str],
) -> Report:
    rounds = into_rounds(list(dataset.labels), settings.event_gap_seconds, dataset.in_class_folders)
    results = []
    with scratch_stations(dataset, settings, cache) as new_station, new_station() as station:
        truth = ingest(station.store, Ingester(station), dataset, list(chain(*rounds)))
        if "memory" in parts:
            peaks = {"The second look": memory.peak_of(memory.some_looks, station)}
        finish_second_look(station)
        if "cold-start" in parts:
            settle_all(station)
            results.append(cold_start.compare_queues(station, truth, scale.answers))
        if "actions" in parts:
            settle_all(station)
            results.append(actions.count_actions(station, truth))
        label_images(station.store, truth, "a benchmark")
        if "gate" in parts:
            results.append(gate.count_promotions(station, scale.gate_trials))
        if "optimizers" in parts:
            runs = scale.learning_rounds, scale.seeds, min(2, scale.longest_search)
            results.append(optimizers.compare_optimizers(station, *runs))
        if "memory" in parts:  # last, as its round changes the station
            peaks["The trainer"] = memory.peak_of(memory.a_round_and_the_gate, station)
            results.append(peaks)
    figure, axes = panels(len(results))
    for panel, rows in zip(axes, results, strict=True):
        column = next(iter(next(iter(rows.values()))))
        panel.barh(list(rows), [row[column][0] for row in rows.values()])
        panel.set(xlabel=column)
    return Report("learning", "\n\n".join(table("", rows, 1) for rows in results), figure)
