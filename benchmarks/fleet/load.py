"""A whole fleet pushes at once to two replicas on PostgreSQL and S3, and one replica is killed."""

import itertools
import logging
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np

from benchmarks.fleet import services
from benchmarks.fleet.simulated import keep_pushing, made_up
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.errors import Refusal
from edge_agoe.protocol.signing import Token
from edge_agoe.server import access, catalogue
from edge_agoe.server.fleet import Fleet, open_fleet
from edge_agoe.station.link import Link
from edge_agoe.sync.client import Client

log = logging.getLogger(__name__)


class _Balancer(httpx.BaseTransport):
    """Sends each request to the other replica, and times it. It never looks at their health."""

    def __init__(self, ports: list[int], at_once: int) -> None:
        self._ports = itertools.cycle(ports)
        self._pool = httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=2 * at_once))
        self.seconds: list[float] = []
        self.failures: list[str] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.url, start = request.url.copy_with(port=next(self._ports)), time.perf_counter()
        try:
            response = self._pool.handle_request(request)
        except httpx.TransportError as error:
            self.failures.append(type(error).__name__)
            raise
        if not response.is_success:
            self.failures.append(str(response.status_code))
        self.seconds.append(time.perf_counter() - start)
        return response


def measure_load(scale: Scale) -> Report:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-agoe-load-")))
        database = stack.enter_context(services.postgresql())
        stack.enter_context(patch.dict(os.environ, stack.enter_context(services.s3())))
        flags = "--database", database, "--bucket", services.BUCKET
        replicas = [stack.enter_context(services.Replica(scratch / n, *flags)) for n in "ab"]
        fleet = stack.enter_context(open_fleet(None, database, services.BUCKET))
        return _load(fleet, replicas, scale)


def _load(fleet: Fleet, replicas: list[services.Replica], scale: Scale) -> Report:
    count = scale.fleet_stations
    tokens = [access.add_station(fleet, str(number)) for number in range(count)]
    balancer = _Balancer([replica.port for replica in replicas], scale.fleet_at_once)

    def station(number: int) -> tuple[int, int]:
        model, link = made_up(number, scale.tensor_bytes), Link(tokens[number], replicas[0].url)
        with closing(Client(link, balancer)) as client:
            given_up = keep_pushing(client, Token.parse(link.token), model)
        return sum(file.size for file in model.manifest.files()[:-1]), given_up

    start, sent, repeated = time.perf_counter(), 0, 0
    with ThreadPoolExecutor(scale.fleet_at_once) as pool:
        for done, (size, given_up) in enumerate(pool.map(station, range(count)), 1):
            sent += size
            repeated += given_up
            if done == count // 2:
                replicas[1].kill()
                replicas[1].start()
            if done % 50 == 0:
                log.info("%d of %d stations have pushed.", done, count)
    took, milliseconds = time.perf_counter() - start, 1000 * np.array(balancer.seconds)
    log.info("Reading every model back.")
    figures = {
        "Stations": count,
        "Models lost": sum(not _intact(fleet, number, scale) for number in range(count)),
        "Models a minute": 60 * count / took,
        "MB a second": sent / took / 1e6,
        "Requests a second": len(milliseconds) / took,
        "Median latency, ms": float(np.median(milliseconds)),
        "95th percentile, ms": float(np.percentile(milliseconds, 95)),
        "Requests that failed and were repeated": len(balancer.failures),
        "Syncs that gave up and were repeated": repeated,
    }
    figure, (panel,) = panels(1)
    panel.hist(milliseconds, np.geomspace(milliseconds.min(), milliseconds.max(), 60).tolist())
    panel.set(xscale="log", xlabel="Latency, ms", ylabel="Requests")
    rows = {name: {"": [value]} for name, value in figures.items()}
    return Report("load", table(f"{scale.fleet_at_once} stations at once", rows, 1), figure)


def _intact(fleet: Fleet, number: int, scale: Scale) -> bool:
    model = made_up(number, scale.tensor_bytes)
    try:
        stored = catalogue.model_of(fleet, str(number))
        return stored == model.manifest and all(
            fleet.read(file) == data for file, data in model.contents.items()
        )
    except Refusal:
        return False
