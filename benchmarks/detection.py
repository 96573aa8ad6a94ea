"""What each piece of finding the animal is worth. Each row takes one more piece into use."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

from benchmarks.fleet.warm import in_time_order
from benchmarks.report import Report, panels, table
from edge_agoe.labelling.dataset import Dataset
from edge_agoe.replay.cache import scratch_stations
from edge_agoe.replay.first_day import FirstDay, play_first_day
from edge_agoe.replay.protocol import stream_of
from edge_agoe.replay.stream import measure_of, play
from edge_agoe.station.settings import Settings

PARTS = "first-day", "head"

Rows = dict[str, dict[str, list[float]]]
Stub = tuple[str, object]  # a function, and what it returns in place of doing its work

# In the order in which they come into use.
_PIECES: dict[str, Stub] = {
    "and motion rescores its boxes": ("edge_agoe.predict.box_revision.BoxReviser._burst", []),
    "and motion proposes a box": ("edge_agoe.models.motion.Motion._proposal", None),
    "and scenery is dropped": ("edge_agoe.vision.scenery.Scenery.holds", False),
}
_NO_CROPS = "edge_agoe.store.detections.Detections.use_crops", None


def weigh_detection(
    dataset: Dataset, settings: Settings, cache: Path | None, parts: Collection[str]
) -> Report:
    with tempfile.TemporaryDirectory(prefix="edge-agoe-detection-") as scratch:
        cache, rows = cache or Path(scratch, "cache"), Rows()
        if "first-day" in parts:
            rows |= _first_days(dataset, settings, cache)
        if "head" in parts:
            rows |= _heads(dataset, settings, cache)
    figure, (panel,) = panels(1)
    panel.barh(list(rows)[::-1], [next(iter(row.values()))[0] for row in rows.values()][::-1])
    panel.set(xlabel="The row's first figure, %")
    return Report("detection", table("", rows, 1), figure)


def _first_days(dataset: Dataset, settings: Settings, cache: Path) -> Rows:
    paths, rows = [path for paths in in_time_order(dataset) for path in paths], Rows()
    with scratch_stations(dataset, settings, cache) as new_station:
        for used, name in enumerate(["The detector alone", *_PIECES]):
            with _stubbed(list(_PIECES.values())[used:]), new_station() as station:
                at_arrival, revised = play_first_day(station, dataset, paths)
            rows[name] = _figures(at_arrival)
    return rows | {"and later frames revise it": _figures(revised)}


def _figures(day: FirstDay) -> dict[str, list[float]]:
    shares = {name: share for name, share in asdict(day).items() if name != "calibration_error"}
    return {name: [share] for name, share in shares.items() if share is not None}


def _heads(dataset: Dataset, settings: Settings, cache: Path) -> Rows:
    """With every label and no rounds."""
    rows = Rows()
    for name, detector, stubs in (
        ("A head on whole frames", "none", []),
        ("and the best box's score", settings.detector, [_NO_CROPS]),
        ("and its crop", settings.detector, []),
    ):
        chosen = settings.model_copy(update={"detector": detector})
        with _stubbed(stubs), scratch_stations(dataset, chosen, cache) as new, new() as station:
            frames = play(station, stream_of(dataset, chosen), adapts=False)
        rows[name] = {"error": [measure_of(frames, "first").error]}
    return rows


@contextmanager
def _stubbed(stubs: Iterable[Stub]) -> Iterator[None]:
    with ExitStack() as stack:
        for target, result in stubs:
            stack.enter_context(patch(target, return_value=result))
        yield
