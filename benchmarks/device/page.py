"""How soon the review page answers, on a station with a long season stored."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.device.processes import log_of, started, wait_for
from benchmarks.populate import labelled_scenes, populate, store_images
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.training.initialisation import initialise

TARGET_MILLISECONDS = 200


def measure_page(weights: Path, scale: Scale) -> Report:
    """The ranger never pauses, so the head is being refitted and images rescored all the while."""
    settings = Settings(
        weights=str(weights), detector="none", teacher="none", input_size=scale.input_size
    )
    rows: dict[str, dict[str, list[float]]] = defaultdict(dict)
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-page-") as scratch,
        open_station(Path(scratch) / "state", settings, create=True) as station,
    ):
        initialise(station)
        populate(station, labelled_scenes(), scale.full_memory, fresh=0)
        store_images(station, Path(scratch) / "inbox", scale.page_images)
        for people, note in (("show", ""), ("hide", ", people hidden")):
            taken = _work(
                replace(station, settings=settings.model_copy(update={"people": people})),
                scale.arrivals,
            )
            for name, milliseconds in taken.items():
                rows[name][f"Median{note}"] = [float(np.median(milliseconds))]
                rows[name][f"95th percentile{note}"] = [float(np.percentile(milliseconds, 95))]
    figure, (panel,) = panels(1)
    figure.set_figwidth(9)
    panel.barh(list(rows), [row["95th percentile"][0] for row in rows.values()])
    panel.axvline(TARGET_MILLISECONDS, color="black")
    panel.set(xlabel="95th percentile, ms")
    return Report("page", table(f"ms, with {scale.page_images:,} images", rows, 1), figure)


def _work(station: Station, turns: int) -> Mapping[str, list[float]]:
    species = min(station.store.labels.species_counts())
    filters = {
        "One species": {"species": species},
        "One camera in one week": {"deployment": "2", "since": "1970-01-02", "until": "1970-01-08"},
        "Unchecked and doubtful": {"checked": "no", "max_confidence": "0.5"},
        "A species that is not there": {"species": "yeti"},
        "A confidence that none has": {"max_confidence": "0"},
    }
    taken = defaultdict(list)
    with started(station, "review", "--port", 0):
        wait_for(lambda: "\n" in log_of(station))
        with httpx.Client(
            base_url=log_of(station).split()[0], trust_env=False, timeout=60
        ) as client:

            def ask(name: str, method: str, path: str, **options: Any) -> Any:
                answer = client.request(method, f"api/{path}", **options).raise_for_status()
                taken[name].append(1000 * answer.elapsed.total_seconds())
                return answer.json()

            client.get("/").raise_for_status()
            for _ in range(turns):
                start = time.perf_counter()
                frames = ask("The next event", "POST", "next", json={})["frames"]
                ask("The species to choose from", "GET", "choices")
                answer = {frame["sha256"]: [{"species": species}] for frame in frames}
                ask("Saving its labels", "POST", "labels", json={"frames": answer})
                taken["Those three together"].append(1000 * (time.perf_counter() - start))
            for _ in range(turns):
                for name, query in filters.items():
                    ask(name, "GET", "events", params=query)
                ask("The grid of empties", "GET", "empties")
    return taken
