import json
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from edge_agoe.alerts import rules as alert_rules
from edge_agoe.alerts.rules import Rule, add_rule, raise_alerts, remove_rule
from edge_agoe.alerts.sending import send_waiting
from edge_agoe.errors import Refusal
from edge_agoe.predict.second_look import finish_second_look
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.records.deployment import as_moment, from_moment
from edge_agoe.status import read_status
from edge_agoe.survey.metadata import name_species
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, scene, see
from tests.site import picture, wait_until
from tests.teachers import one_class_detector

NEW_YEAR = as_moment(datetime(2025, 1, 1))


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


@pytest.fixture(autouse=True)
def _on_the_day_of_the_scenes(monkeypatch):
    monkeypatch.setattr("edge_agoe.store.alerts.time", SimpleNamespace(time=lambda: NEW_YEAR))


def apply_rules(site):
    raise_alerts(site.station, Settler(site.station).settle)


def watch(site, first, last):
    site.put_scenes(first, last)
    site.ingest()
    apply_rules(site)


def rule_for(site, *species, url="json://unused", with_image=False):
    return add_rule(site.store, site.state, Rule(url, species, 0.4, 0, with_image))


def species_waiting(site, rule):
    return [each.species for each in site.store.alerts.waiting(rule.id)]


def with_people_check(site):
    site.use_detector(one_class_detector())
    site.use_teacher(people_detector=detector_file())
    return site


def seconds_now():
    return int(time.time() - NEW_YEAR)


def events_waiting(site, rule):
    return [site.store.images.event_of(each.image) for each in site.store.alerts.waiting(rule.id)]


@pytest.mark.slow
def test_an_alert_arrives_once_at_a_webhook_that_was_down_when_the_animal_came(site, webhook):
    site.teach(1, 9)
    added = site.run(
        "alerts", "add", webhook.url, "--species", "Red Bird", "--min-confidence", "0.4"
    )
    assert "secret" not in added.stdout
    daemon = site.start_daemon("--no-learn")
    now = seconds_now()
    site.put("red.jpg", picture(36, now, tint="red"))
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
    assert (alert["title"], alert["attachments"]) == ("animal at inbox (1)", [])
    assert alert["message"].startswith("animal (best guess: red bird), ")
    assert f"at {from_moment(NEW_YEAR + now)}. Event 10, red.jpg" in alert["message"]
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
    assert ("blue bird" in alert["message"], len(alert["attachments"])) == (True, 1)


def test_damaged_rules_hold_up_no_image(site):
    (site.state / "alerts.json").write_text("{")
    watch(site, 1, 1)
    assert len(site.records()) == 4
    assert "alerts.json" in read_status(site.station).warnings[0]


def test_an_old_card_raises_none_and_neither_does_a_label_for_it(site):
    site.teach(1, 9)
    rule = rule_for(site)
    site.put("old.jpg", picture("old", -2 * 86400, tint="red"))
    site.put("new.jpg", picture("new", 50_000, tint="green"))
    site.ingest()
    site.label("old.jpg", "lion")
    apply_rules(site)
    assert species_waiting(site, rule) == ["green bird"]


def test_a_correction_alerts_once_and_answers_from_before_the_rule_never_do(site):
    site.teach(1, 9)
    lion, anything = rule_for(site, "lion"), rule_for(site)
    watch(site, 10, 10)
    for name in "036.jpg", "037.jpg":
        site.label(name, "lion")
        settle_all(site.station)
        apply_rules(site)
    assert events_waiting(site, lion) == [10]
    assert species_waiting(site, anything) == ["red bird", "lion"]


def test_rules_wait_for_the_check_and_only_one_for_people_sends_a_persons_picture(site, webhook):
    webhook.come_up()
    with_people_check(site)
    for species in ["person"], ["animal"], []:
        rule_for(site, *species, url=webhook.url, with_image=True)
    see(site, (0, (PERSON, (0.1, 0.2, 0.2, 0.6))), (5000, ("red", RIGHT)))
    apply_rules(site)
    assert not site.store.alerts.waiting_images()
    finish_second_look(site.station, for_alerts=True)
    apply_rules(site)
    send_waiting(site.store, site.state, site.station.people)
    sent = [(each["title"].split()[0], len(each["attachments"])) for each in webhook.received]
    assert sent == [("human", 1), ("animal", 1), ("human", 0), ("animal", 1)]


def test_a_second_look_that_fails_holds_up_no_alert(site):
    rule = rule_for(with_people_check(site))
    see(site, (0, ("red", RIGHT)))
    with site.store.transaction():
        site.store.second_look.failure.set("It was killed.")
    apply_rules(site)
    assert species_waiting(site, rule) == ["animal"]


def test_a_rule_for_people_gets_its_check_though_the_governor_allows_no_other(make_site, webhook):
    site = with_people_check(make_site(min_free_mib=10**9))
    webhook.come_up()
    rule_for(site, "human", url=webhook.url)
    site.put("old.jpg", scene(0, (PERSON, RIGHT)))
    site.put("new.jpg", scene(seconds_now(), (PERSON, LEFT)))
    site.run("watch", site.inbox, "--once", check=False)
    assert ["new.jpg" in each["message"] for each in webhook.received] == [True]
    assert read_status(site.station).waiting_for_second_look == 1
