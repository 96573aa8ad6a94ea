"""The species page and a history, as a fleet of simulated stations grows tenfold.

Each station has five sites and a year of events, of twenty species. The page is the fastest of five
requests, and the history is of the commonest species.
"""

import logging
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx

from benchmarks.fleet.services import Replica, postgresql
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.protocol import documents, survey
from edge_agoe.protocol.signing import Token
from edge_agoe.protocol.survey import About, Answer, Change, Deployed, Event, Frame
from edge_agoe.records.deployment import Contents, Deployment, as_moment
from edge_agoe.records.images import Project
from edge_agoe.server import access, reports, transfers
from edge_agoe.server.fleet import Fleet, open_fleet

log = logging.getLogger(__name__)

SITES, DAYS, FIRST_DAY = 5, 365, datetime(2025, 1, 1)
SPECIES = {f"species {number}": f"Genus epithet{number}" for number in range(20)}
PAGES = {
    "The species page": "/species",
    "One species in a quarter": "/species?species=species+3&since=2025-04-01&until=2025-06-30",
    "A history": "/export?format=detection-history&species=species+0",
}


def measure_tables(scale: Scale) -> Report:
    seconds = defaultdict[str, dict[str, list[float]]](dict)
    for name in "SQLite", "PostgreSQL":
        with ExitStack() as stack:
            data = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-tables-"))
            )
            url = stack.enter_context(postgresql()) if name == "PostgreSQL" else None
            fleet = stack.enter_context(open_fleet(data, url, create=True))
            flags = "--data", data, *["--database", url] * bool(url)
            server = stack.enter_context(Replica(data / "log", *flags))
            http = stack.enter_context(
                httpx.Client(base_url=server.url, trust_env=False, timeout=None)
            )
            http.post("/login", data={"name": "op", "password": access.add_operator(fleet, "op")})
            few, many = scale.fleet_stations // 10 or 1, scale.fleet_stations
            for first, last in (0, few), (few, many):
                for number in range(first, last):
                    add_station(
                        fleet, f"station {number:04}", simulated(number, scale.station_events)
                    )
                for title, path in PAGES.items():
                    took = min(_timed(http, path) for _ in range(1 if "export" in path else 5))
                    seconds[f"{title}, on {name}"][f"{last} stations"] = [took]
                    log.info("%s, on %s, with %d stations: %.3f s.", title, name, last, took)
    for row in seconds.values():
        (small,), (large,) = row.values()
        row["Ratio"] = [large / small]
    figure, (panel,) = panels(1)
    panel.barh(list(seconds), [row["Ratio"][0] for row in seconds.values()])
    return Report("tables", table("Seconds", seconds, 3), figure)


def simulated(seed: int, events: int) -> Iterator[tuple[str, int, Any]]:
    """A station's rows. A ranger has named one event in five."""
    chance, days = random.Random(seed), defaultdict[int, set[date]](set)
    names, weights = list(SPECIES), [1 / (1 + rank) for rank in range(len(SPECIES))]
    for number in range(1, events + 1):
        site, taken = 1 + number % SITES, FIRST_DAY + timedelta(DAYS * chance.random())
        (name,), is_checked = chance.choices(names, weights), chance.random() < 0.2
        sure = round(chance.uniform(0.9, 1), 3)
        said = Answer(name, "prediction", None, 1, None, False, None, (), sure)
        said = said._replace(source="ranger", confidence=None) if is_checked else said
        frames = tuple(
            Frame(n, f"{number}.JPG" * (not n), 0, None, (said,), None) for n in range(3)
        )
        known = is_checked, is_checked, {name: (0.0, 2.0)} if is_checked else {}
        start = round(as_moment(taken))
        yield (
            survey.EVENT,
            number,
            Event(site, start, "/card", frames, 0, *known, *[{name: sure}] * 2),
        )
        days[site].add(taken.date())
    for site, seen in days.items():
        place: dict[str, Any] = {
            "latitude": chance.uniform(-2, -1),
            "longitude": chance.uniform(35, 36),
        }
        dates: dict[str, Any] = {"start": "2025-01-01", "end": "2025-12-31", "timezone": "+03:00"}
        own = Deployment(site, "listed", f"{seed}-{site}", True, site, **dates, **place)
        has = Contents(3 * events // SITES, f"{min(seen)}T00:00:00", f"{max(seen)}T00:00:00")
        yield survey.DEPLOYMENT, site, Deployed(own, has, [sorted(seen)])
    yield survey.ABOUT, 0, About(SPECIES, [], Project("Simulated", "The park", "targeted"))


def add_station(fleet: Fleet, name: str, rows: Iterator[tuple[str, int, Any]]) -> None:
    """By the code that takes a sync, without the link."""
    token = Token.parse(access.add_station(fleet, name))
    station = access.station_with(fleet, token.text)
    assert station
    data, size = survey.pack(
        Change(k, n, survey.ROWS[k].dump_json(row).decode()) for k, n, row in rows
    )
    file = documents.File.of(data)
    update = documents.SurveyUpdate(revision="0" * 16, bases=None, file=file, unpacked=size)
    report = documents.Report(station=station.public_key, number=1, identity="0", survey=update)
    reports.receive(fleet, station, token.signer.sign(report), 2**32)
    transfers.store_piece(fleet, station, file.sha256, 0, data)


def _timed(http: httpx.Client, path: str) -> float:
    began = time.perf_counter()
    http.get(path).raise_for_status()
    return time.perf_counter() - began
