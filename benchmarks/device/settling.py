"""What one new label costs: at the tap, and in the export that must then settle every answer."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from secrets import token_hex
from unittest.mock import patch

from benchmarks.device import processes
from benchmarks.device.figure import Figure
from benchmarks.populate import store_images
from benchmarks.scale import Scale
from edge_agoe.review.answers import Answer, Frame, Seen, save
from edge_agoe.review.views import Views
from edge_agoe.station.state import Station

_NOISE = 1.25
_TAP, _EXPORT = "A tap, from the answer to the next event, ms", "export after one new label, s"


def measure_settling(new_station: Callable[[], Station], scale: Scale) -> Iterator[Figure]:
    few, many = scale.stored_images
    seen: dict[tuple[str, int], list[float]] = defaultdict(list)
    stations = {count: _storing(new_station(), count) for count in (few, many)}
    for _ in range(scale.turns):
        for count, station in stations.items():
            views = Views(station)
            _tap(station, views)  # the first one loads the model
            seen[_TAP, count] += [1000 * _tap(station, views) for _ in range(scale.turns)]
            seen[_EXPORT, count].append(_export(station))
    for name, growth in (_TAP, 1), (_EXPORT, many / few):
        small, large = (statistics.median(seen[name, count]) for count in stations)
        yield Figure(f"{name}, with {few:,} stored", small)
        yield Figure(f"{name}, with {many:,} stored", large)
        yield Figure(f"{name}, ratio", large / small, _NOISE * growth)
    yield from _on_busy_cores(_storing(new_station(), few // 2), few // 2)


def _on_busy_cores(station: Station, count: int) -> Iterator[Figure]:
    """An export with the libraries' own numbers of threads, beside one that is held to one."""
    seconds, views = {}, Views(station)
    for threads in os.cpu_count(), 1:
        _tap(station, views)
        with _busy_cores(), patch.dict(os.environ, OMP_NUM_THREADS=str(threads)):
            before = _cpu_seconds_of_children()
            _export(station)
            seconds[threads] = _cpu_seconds_of_children() - before
    name, taken = f"Settling {count:,} images on busy cores", seconds[os.cpu_count()]
    yield Figure(f"{name}, CPU s", taken)
    yield Figure(f"{name}, over one thread", taken / seconds[1], _NOISE)


def _storing(station: Station, count: int) -> Station:
    store_images(station, station.folder.with_suffix(".inbox"), count)
    return station


def _tap(station: Station, views: Views) -> float:
    """It waits for the refit, which the page leaves to a thread."""
    (event,) = views.next_event(())["events"]
    seen = [Seen(species=min(station.store.labels.species_counts()), count=None, boxes=None)]
    frames = {frame["sha256"]: Frame(seen=seen) for frame in event["frames"]}
    start = time.perf_counter()
    save(station.store, views, Answer(id=token_hex(8), frames=frames))
    views.next_event(())
    return time.perf_counter() - start


def _export(station: Station) -> float:
    outdated = station.store.predictions.count_outdated
    assert outdated(), "The label left nothing to settle."
    took = processes.seconds_for(station, "export", "--output", station.folder.with_suffix(".csv"))
    assert not outdated(), "The export left answers out of date."
    return took


@contextmanager
def _busy_cores() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.terminate)
        yield


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
