"""A data set's folders, dealt out to stations that sync: the fleet's tables beside their own.

The stations have every label of the first third of their images, and guess the rest. A folder is a
site. Bytes are those of the survey's file, with its deployments. The tables are compared under
each choice of `sync_events`.
"""

import csv
import io
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from shutil import copytree

from benchmarks.fleet.services import Replica
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import label_images
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.replay.cache import CachingStation, scratch_stations
from edge_agoe.server import access
from edge_agoe.server.fleet import Fleet, open_fleet
from edge_agoe.server.survey.exports import FleetTables
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.store.selection import Selection
from edge_agoe.survey import deployment_edits
from edge_agoe.survey.export import export
from edge_agoe.sync.exchange import Choices, sync
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.sheets import ExportOptions

COMPARED = "camtrapr", "effort", "detection-history", "detection-states", "detection-effort"

# So that a site's row is the same whichever other sites are in the table.
_OPTIONS = ExportOptions(occasions_from_site=True)

Row = frozenset[tuple[str, str]]


def measure_survey(
    dataset: Dataset, settings: Settings, cache: Path | None, scale: Scale
) -> Report:
    folders = sorted({path.parent for path in dataset.labels})
    count, figures = min(scale.survey_stations, len(folders)), Counter[str]()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-survey-")))
        server = stack.enter_context(Replica(scratch / "log", "--data", scratch / "server"))
        fleet = stack.enter_context(open_fleet(scratch / "server"))
        with scratch_stations(dataset, settings, cache) as new_station, new_station() as first:
            states = [copytree(first.folder, scratch / str(number)) for number in range(count)]
        stations = []
        for number, state in enumerate(states):
            opened = stack.enter_context(open_station(state, settings))
            stations.append(station := CachingStation(**vars(opened), cache=cache or scratch))
            station.store.metadata.station_id.set(str(uuid.uuid4()))
            paths = [path for path in dataset.labels if path.parent in folders[number::count]]
            truth = list(ingest(station.store, Ingester(station), dataset, paths).items())
            _describe(station, number)
            label_images(station.store, dict(truth[: len(truth) // 3]), "benchmark")
            link = Choices(server.url, access.add_station(fleet, f"station {number}"))
            figures["Events"] += station.store.images.counts().events
            figures["Bytes of the first sync"] += sync(station, link).survey_bytes
            figures["Bytes with no change"] += sync(station, link).survey_bytes
            label_images(station.store, dict(truth[-1:]), "benchmark")
            figures["Bytes after one more label at each"] += sync(station, link).survey_bytes
        figures["Bytes an event"] = round(figures["Bytes of the first sync"] / figures["Events"])
        for choice in "animals", "all":
            for station in stations:
                sharing = settings.model_copy(update={"sync_events": choice})
                sync(replace(station, settings=sharing), Choices())
            for format_ in COMPARED:
                ours, theirs = both_tables(fleet, stations, format_)
                figures[f"Rows of {format_}"] = theirs.total()
                differing = max((ours - theirs).total(), (theirs - ours).total())
                figures[f"Rows of {format_} that differ, with {choice}"] = differing
    figure, (panel,) = panels(1)
    sizes = {name: value for name, value in figures.items() if name.startswith("Bytes")}
    panel.barh(list(sizes), list(sizes.values()))
    rows = {name: {f"{count} stations": [value]} for name, value in figures.items()}
    return Report("survey", table("Measure", rows, 0), figure)


def both_tables(
    fleet: Fleet, stations: Iterable[Station], format_: str, asked: Asked | None = None
) -> tuple[Counter[Row], Counter[Row]]:
    """The fleet's rows, and those of the stations' own exports, less the cells that are blank."""
    asked = asked or Asked()
    FleetTables(fleet, format_, asked, (), _OPTIONS).write(text := io.StringIO(newline=""))
    ours, theirs = Counter(_rows(text.getvalue())), Counter[Row]()
    # A history has rows for every species of the fleet, at the stations that never saw it too.
    species = sorted({name for row in ours for column, name in row if column == "species"})
    chosen = Selection(**vars(asked.filters(asked.species or (species if species[1:] else ()), {})))
    with tempfile.TemporaryDirectory() as scratch:
        for station in stations:
            export(station, format_, chosen, path := Path(scratch, "own.csv"), _OPTIONS)
            theirs.update(_rows(path.read_text("utf-8")))
    return ours, theirs


def _rows(text: str) -> Iterator[Row]:
    for row in csv.DictReader(io.StringIO(text, newline="")):
        row.pop("fleet_station", None)
        yield frozenset(cell for cell in row.items() if cell[1] not in ("", "NA"))


def _describe(station: Station, number: int) -> None:
    store = station.store
    for each in store.deployments.all().values():
        has, changes = store.deployments.contents(each), {"name": f"{number}-{each.id}"}
        if has.first_image and has.last_image:
            changes |= {"start": has.first_image[:10], "end": has.last_image[:10]}
        deployment_edits.describe(store, each.name, changes)
