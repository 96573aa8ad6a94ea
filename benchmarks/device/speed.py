"""Every figure of speed and memory, from one run on one machine."""

import logging
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.device.archive import measure_archive
from benchmarks.device.card import Card
from benchmarks.device.daemon import measure_daemon
from benchmarks.device.figure import Figure
from benchmarks.device.ingest import measure_ingest
from benchmarks.device.optimizer import measure_optimizer
from benchmarks.device.processes import UNGOVERNED
from benchmarks.populate import labelled_scenes, populate
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.training.initialisation import initialise

log = logging.getLogger(__name__)

PARTS = "ingest", "daemon", "optimizer", "seasons"


def measure_speed(jpegs: Path, weights: Path, scale: Scale, parts: Collection[str]) -> Report:
    figures = []
    for each in _figures(Card(jpegs), weights, scale, parts):
        log.info("%s: %.2f", each.name, each.value)
        figures.append(each)
    rows = {
        each.name: {
            "Measured": [each.value],
            "At least": [each.at_least] if each.at_least else [],
            "At most": [each.at_most] if each.at_most else [],
        }
        for each in figures
    }
    shares = {each.name: each.share for each in reversed(figures) if each.share}
    plot, (panel,) = panels(1)
    plot.set_size_inches(11, 1 + len(shares) / 4)
    panel.barh(list(shares), list(shares.values()))
    panel.axvline(1, color="black")
    panel.set(xlabel="Share of what the target allows")
    return Report("speed", table("", rows), plot)


def _figures(card: Card, weights: Path, scale: Scale, parts: Collection[str]) -> Iterator[Figure]:
    settings = Settings(
        weights=str(weights),
        detector="none",
        teacher="none",
        input_size=scale.input_size,
        memory_size=scale.full_memory,
        round_labels=scale.round_labels,
        **UNGOVERNED,
    )
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-speed-")))

        def copy_of(source: str, name: str) -> Station:
            shutil.copytree(scratch / source, scratch / name)
            return stack.enter_context(open_station(scratch / name, settings))

        with open_station(scratch / "new", settings, create=True) as station:
            initialise(station)
        shutil.copytree(scratch / "new", scratch / "taught")
        with open_station(scratch / "taught", settings) as station:
            populate(station, labelled_scenes(), scale.full_memory, fresh=0)
        if "ingest" in parts:
            paths = card.write(scratch / "card", scale.card_files)
            yield from measure_ingest(copy_of("new", "a"), copy_of("taught", "b"), paths)
        if "daemon" in parts:
            yield from measure_daemon(copy_of("taught", "c"), card, scratch / "inbox", scale)
        if "optimizer" in parts:
            yield from measure_optimizer(copy_of("taught", "d"), scale)
        if "seasons" in parts:
            yield from measure_archive([copy_of("taught", name) for name in "ef"], card, scale)
