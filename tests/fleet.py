"""A real server on loopback, in a thread, and the things that an operator does with it."""

import csv
import io
import socket
import threading
from contextlib import ExitStack, closing

import httpx
import uvicorn

from benchmarks.fleet.simulated import made_up, push, report_of
from edge_agoe.protocol.documents import Reply
from edge_agoe.protocol.signing import SIGNATURE_HEADER, Signed, Token
from edge_agoe.server import access, catalogue, publishing
from edge_agoe.server.app import create_app
from edge_agoe.server.fleet import open_fleet
from edge_agoe.server.survey.exports import FleetTables
from edge_agoe.server.survey.overview import read_overview
from edge_agoe.station.link import Link
from edge_agoe.sync.client import Client
from edge_agoe.sync.exchange import Choices, sync
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.sheets import ExportOptions
from tests.site import picture, wait_until


class Server:
    def __init__(self, data, database=None, bucket=None, quota=2**30, requests=10**6):
        self.data, self._cleanup = data, ExitStack()
        self.fleet = self._cleanup.enter_context(open_fleet(data, database, bucket, create=True))
        listening = socket.create_server(("127.0.0.1", 0))
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listening.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        app = create_app(self.fleet, quota, requests)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listening]])
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(setattr, server, "should_exit", True)
        wait_until(lambda: server.started, "the server's start")
        self.http = self._cleanup.enter_context(
            httpx.Client(base_url=self.url, trust_env=False, timeout=180)
        )

    def close(self):
        self._cleanup.close()

    def enrol(self, site, name):
        return sync(site.station, Choices(self.url, access.add_station(self.fleet, name)))

    def publish(self, name, **options):
        return publishing.publish(self.fleet, name, **options)

    def model(self, name, prefix=None):
        return catalogue.model_of(self.fleet, name, prefix)

    def listing(self, name):
        return next(each for each in catalogue.list_stations(self.fleet) if each.name == name)

    def export(self, format_, stations=(), options=None, **asked):
        tables = FleetTables(
            self.fleet, format_, Asked(**asked), stations, options or ExportOptions()
        )
        tables.write(text := io.StringIO(newline=""))
        return text.getvalue()

    def table(self, format_, stations=(), **asked):
        return list(csv.DictReader(io.StringIO(self.export(format_, stations, **asked))))

    def overview(self, stations=(), page=1, **asked):
        with self.fleet.database.transaction() as store:
            return read_overview(store, Asked(**asked), stations, page)

    def caller(self, name):
        return Caller(self, access.add_station(self.fleet, name))


class Caller:
    """A station that speaks HTTP by hand, so that it can get things wrong."""

    def __init__(self, server, token):
        self.server, self.token, self.number = server, Token.parse(token), 0

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token.text}"} | (headers or {})
        return self.server.http.request(method, f"/v1/{path}", headers=headers, **options)

    def signed(self, model, **changes):
        self.number += 1
        report = report_of(self.token, self.number, model.manifest)
        return self.token.signer.sign(report.model_copy(update=changes))

    def post(self, signed):
        headers = {SIGNATURE_HEADER: signed.signature, "Content-Type": "application/json"}
        return self.request("POST", "reports", headers, content=signed.body)

    def put(self, file, data, offset=0):
        return self.request("PUT", f"files/{file.sha256}?offset={offset}", content=data)

    def reply(self):
        answer = self.request("GET", "reply")
        signed = Signed(answer.content, answer.headers[SIGNATURE_HEADER])
        return signed.open(Reply, self.token.server_key)

    def push(self, model):
        with closing(Client(Link(self.token.text, self.server.url))) as client:
            push(client, self.token, model)
        self.number += 1


def small_model(seed=0):
    return made_up(seed, 3000)


def record(site, name, species, place="60.5,8.2", dates="2025-01-01,2025-01-14"):
    """A deployment with one labelled event a day, of each of these species in turn."""
    sheet = "deployment,folder,lat,lon,start,end,timezone"
    site.import_deployments(f"{sheet}\n{name},{name},{place},{dates},+1")
    files = [f"{name}/{day}.jpg" for day in range(len(species))]
    site.ingest([site.put(f, picture(f, 86400 * day + 50_000)) for day, f in enumerate(files)])
    site.label_rows(zip(files, species, strict=True))
