"""How soon the review page answers, on a station with a long season stored."""

import io
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.device.processes import log_of, started, wait_for
from benchmarks.populate import labelled_scenes, populate, store_images
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.errors import Refusal
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.vision.decode import as_small_copy

TARGET_MILLISECONDS = 150

_ONE_TURN = """async () => {
    const byId = (id) => document.getElementById(id);
    const [event, confirm, picture] = ["event", "confirm", "picture"].map(byId);
    const frame = () => new Promise(requestAnimationFrame);
    await new Promise((resolve) => setTimeout(resolve, 1000));
    if (confirm.disabled) document.querySelector("#species button").click();
    while (confirm.ariaDisabled === "true" || confirm.innerText.startsWith("Show")) await frame();
    const [before, start] = [event.dataset.event, performance.now()];
    confirm.click();
    while (event.dataset.event === before || !picture.complete) await frame();
    await frame();
    return performance.now() - start;
}"""


def measure_page(weights: Path, scale: Scale) -> Report:
    """The ranger answers every second, so images are being rescored all the while."""
    settings = Settings(
        weights=str(weights), detector="none", teacher="none", input_size=scale.input_size
    )
    rows: dict[str, dict[str, list[float]]] = defaultdict(dict)
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-page-") as scratch,
        open_station(Path(scratch) / "state", settings, create=True) as station,
    ):
        initialise(station)
        populate(station, scenes := labelled_scenes(), scale.full_memory, fresh=0)
        small = as_small_copy(Image.open(io.BytesIO(scenes[0][0].small_copy)).resize((128, 96)))
        store_images(station, Path(scratch) / "inbox", scale.page_images, small)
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
    filters = {
        "One species": {"species": min(station.store.labels.species_counts())},
        "One camera in one week": {"deployment": "2", "since": "1970-01-02", "until": "1970-01-08"},
        "Unchecked and doubtful": {"checked": "no", "max_confidence": "0.5"},
        "A species that is not there": {"species": "yeti"},
        "A confidence that none has": {"max_confidence": "0"},
    }
    taken = defaultdict(list)
    with started(station, "review", "--port", 0):
        wait_for(lambda: "\n" in log_of(station))
        link = log_of(station).split()[0]
        taken["From Confirm to the next event on the screen"] = _confirm(link, turns)
        with httpx.Client(base_url=link, trust_env=False, timeout=60) as client:

            def ask(name: str, method: str, path: str, **options: Any) -> None:
                answer = client.request(method, f"api/{path}", **options).raise_for_status()
                taken[name].append(1000 * answer.elapsed.total_seconds())

            for _ in range(turns):
                ask("Choosing the next event", "POST", "next", json={})
                ask("Choosing a sheet of events", "POST", "sheet", json={})
                for name, query in filters.items():
                    ask(name, "GET", "browse", params=query)
                ask("The grid of empties", "GET", "empties")
    return taken


def _confirm(link: str, turns: int) -> list[float]:
    if not (chromium := shutil.which("chromium")):
        raise Refusal("This needs chromium on the path.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(link)
        page.wait_for_selector("#event:visible")
        return [float(page.evaluate(_ONE_TURN)) for _ in range(turns)]
