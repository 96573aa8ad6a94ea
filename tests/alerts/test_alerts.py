import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from edge_agoe.alerts import rules as alert_rules
from edge_agoe.alerts.rules import Rule, add_rule, raise_alerts, remove_rule
from edge_agoe.alerts.sending import send_waiting
from edge_agoe.errors import Refusal
from edge_agoe.ingest.folders import image_files
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.predict.detector import DetectorLoader
from edge_agoe.predict.settle import Settler
from edge_agoe.status import read_status
from edge_agoe.survey.metadata import name_species
from tests.site import wait_until


class Webhook(HTTPServer):
    """It has its port from the start, and refuses connections until it is up."""

    def __init__(self):
        self.received, self.is_up = [], False
        super().__init__(("127.0.0.1", 0), Receiver, bind_and_activate=False)
        self.server_bind()
        self.url = f"json://user:secret@127.0.0.1:{self.server_port}/hook"

    def come_up(self):
        self.server_activate()
        self.is_up = True
        threading.Thread(target=self.serve_forever, args=[0.01]).start()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(json.loads(body))
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def webhook():
    with Webhook() as hook:
        yield hook
        if hook.is_up:
            hook.shutdown()


def watch(site, first, last):
    site.put_scenes(first, last)
    on_added = partial(raise_alerts, site.store, site.state, site.station.people)
    ingester = Ingester(
        site.store,
        Settler.of(site.station),
        DetectorLoader(site.store, site.station.load_detector),
        60,
        on_added=on_added,
    )
    ingester.ingest_dataset(site.inbox, list(image_files(site.inbox)), one_camera=False)


def events_waiting(site, rule):
    return [site.store.images.event_of(each.image) for each in site.store.alerts.waiting(rule.id)]


def test_an_alert_arrives_once_at_a_webhook_that_was_down_when_the_animal_came(site, webhook):
    site.teach(1, 9)
    added = site.run(
        "alerts", "add", webhook.url, "--species", "Red Bird", "--min-confidence", "0.4"
    )
    assert "secret" not in added.stdout
    daemon = site.start_daemon("--no-learn")
    site.put_scenes(10, 12)
    wait_until(lambda: read_status(site.station).warnings, "the failure")
    daemon.kill()
    daemon.wait()
    assert read_status(site.station).waiting_alerts == 1
    site.start_daemon("--no-learn")
    wait_until(lambda: "did not go" in site.log.read_text(), "another failure")
    webhook.come_up()
    wait_until(lambda: not read_status(site.station).warnings, "the delivery")
    assert send_waiting(site.store, site.state, site.station.people) == 0
    (alert,) = webhook.received
    assert (alert["title"], alert["attachments"]) == ("red bird at inbox (1)", [])
    assert "at 2025-01-01 02:30:00. Event 10, 036.jpg" in alert["message"]
    assert "secret" not in site.log.read_text()


def test_rules_go_by_species_confidence_event_and_quiet_period(site, monkeypatch):
    monkeypatch.setattr(alert_rules, "MOST_WAITING", 5)
    site.teach(1, 24)
    each, quiet, sure, anything = (
        add_rule(site.store, site.state, Rule("json://unused", species, confidence, minutes, False))
        for species, confidence, minutes in (
            (["red bird"], 0.4, 0),
            (["red bird"], 0.4, 100),
            (["red bird"], 1, 0),
            ([], 0.4, 0),
        )
    )
    watch(site, 25, 36)
    assert events_waiting(site, each) == [25, 29, 33]
    assert events_waiting(site, quiet) == [25, 33]
    assert events_waiting(site, sure) == []
    assert events_waiting(site, anything) == [32, 33, 34, 35, 36]
    remove_rule(site.store, site.state, anything.id)
    assert read_status(site.station).waiting_alerts == 5
    assert (site.state / "alerts.json").stat().st_mode & 0o077 == 0


def test_a_dead_service_holds_up_no_other_and_no_person_is_sent(make_site, webhook):
    site = make_site(people="hide")
    site.teach(1, 9)
    name_species(site.store, "red bird", "Homo sapiens")
    webhook.come_up()
    with Webhook() as dead:
        for url in (dead.url, webhook.url):
            add_rule(site.store, site.state, Rule(url, [], 0.4, 0, with_image=True))
        watch(site, 10, 12)
        site.label("040.jpg", "human")  # a green bird, whose alert is waiting
        with pytest.raises(Refusal, match="rule 1 did not go"):
            send_waiting(site.store, site.state, site.station.people)
    (alert,) = webhook.received
    assert (alert["title"][:9], len(alert["attachments"])) == ("blue bird", 1)


def test_damaged_rules_hold_up_no_image(site):
    (site.state / "alerts.json").write_text("{")
    watch(site, 1, 1)
    assert len(site.records()) == 4
    assert "alerts.json" in read_status(site.station).warnings[0]
