"""Every figure of speed and memory, from one run on one machine."""

import logging
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from itertools import count
from pathlib import Path

from benchmarks.device.archive import measure_archive
from benchmarks.device.card import Card
from benchmarks.device.daemon import measure_beside_teacher, measure_daemon
from benchmarks.device.figure import Figure
from benchmarks.device.ingest import measure_detecting, measure_ingest
from benchmarks.device.optimizer import measure_optimizer
from benchmarks.device.processes import UNGOVERNED
from benchmarks.device.settling import measure_settling
from benchmarks.populate import labelled_scenes, populate
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station

log = logging.getLogger(__name__)

PARTS = "ingest", "detector", "daemon", "teacher", "optimizer", "seasons", "settling"


def measure_speed(jpegs: Path, settings: Settings, scale: Scale, parts: Collection[str]) -> Report:
    return report_of("speed", _figures(Card(jpegs), settings, scale, parts))


def report_of(name: str, measured: Iterable[Figure]) -> Report:
    figures = []
    for each in measured:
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
    return Report(name, table("", rows), plot)


def _figures(card: Card, given: Settings, scale: Scale, parts: Collection[str]) -> Iterator[Figure]:
    sizes = {"memory_size": scale.full_memory, "round_labels": scale.round_labels}
    full = given.model_copy(update=UNGOVERNED | sizes | {"input_size": scale.input_size})
    detecting = full.model_copy(update={"teacher": "none"})
    plain = detecting.model_copy(update={"detector": "none"})
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-speed-")))
        folders = (scratch / str(number) for number in count())

        @cache
        def made(settings: Settings, labels: int) -> Path:
            with open_station(folder := next(folders), settings, create=True) as station:
                initialise(station)
                populate(station, labelled_scenes(), labels, fresh=0)
            return folder

        def new(settings: Settings, labels: int = scale.full_memory) -> Station:
            folder = shutil.copytree(made(settings, labels), next(folders))
            return stack.enter_context(open_station(folder, settings))

        if "ingest" in parts:
            stations = {"no labels": partial(new, plain, 0), "a full memory": partial(new, plain)}
            yield from measure_ingest(stations, card.write(next(folders), scale.card_files), scale)
        if "detector" in parts:
            paths = card.write(next(folders), scale.card_files // 2)
            yield from measure_detecting(partial(new, detecting), paths, scale)
        if "daemon" in parts:
            yield from measure_daemon(new(plain), card, next(folders), scale)
        if "teacher" in parts:
            yield from measure_beside_teacher(new(detecting), full, card, next(folders), scale)
        if "optimizer" in parts:
            yield from measure_optimizer(new(plain), scale)
        if "seasons" in parts:
            yield from measure_archive([new(plain), new(plain)], card, scale)
        if "settling" in parts:
            yield from measure_settling(partial(new, plain), scale)
