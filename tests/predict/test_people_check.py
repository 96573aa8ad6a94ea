import sys

import pytest

from edge_agoe.alerts import sending
from edge_agoe.alerts.rules import Rule, add_rule
from edge_agoe.alerts.sending import send_waiting
from edge_agoe.daemon.child import ChildProcess
from edge_agoe.daemon.link_schedulers import AlertScheduler
from edge_agoe.models.detector import with_people
from edge_agoe.models.onnx_detector import OnnxDetector
from edge_agoe.records.boxes import Box, Detection
from edge_agoe.status import read_status
from edge_agoe.store.alerts import Alert
from edge_agoe.store.selection import EVERYTHING
from edge_agoe.survey.report import render_report
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, see
from tests.teachers import one_class_detector


@pytest.fixture
def guarded(make_site):
    """A person, an animal and an empty frame have come, and none has been checked."""
    site = make_site(people="hide")
    site.use_detector(one_class_detector())
    site.use_teacher(people_detector=detector_file())
    records = see(site, (0, (PERSON, LEFT)), (1000, ("red", RIGHT)), (2000,))
    site.images = [record.image for record in records]
    return site


def visible(site):
    return [site.station.people.is_visible(image) for image in site.images]


def test_the_second_look_tells_a_person_from_an_animal_with_no_label(guarded):
    guarded.look()
    said = [(record.first_prediction, record.prediction) for record in guarded.records()]
    assert said == [("animal", "human"), ("animal", "animal"), ("empty", "empty")]


def test_nothing_shows_until_it_is_checked_or_a_ranger_has_labelled_it(guarded):
    assert visible(guarded) == [False] * 3
    assert guarded.views().next_event(()).items() >= {"unchecked": 3, "reason": None}.items()
    assert "3 images are hidden until" in read_status(guarded.station).warnings[0]
    guarded.label("00002000.jpg", "empty")
    assert visible(guarded) == [False, False, True]
    assert render_report(guarded.station, EVERYTHING, 30).count("data:image/jpeg") == 1
    assert visible(guarded) == [False, True, True]


def test_an_alert_waits_for_the_check_and_a_persons_is_then_dropped(guarded, monkeypatch):
    store, sent = guarded.store, []
    monkeypatch.setattr(sending, "_send", lambda *given: sent.append(given[-1].image) or True)
    rule = add_rule(store, guarded.state, Rule("json://localhost", [], 0.5, 0, with_image=True))
    with store.transaction():
        for image in guarded.images[:2]:
            store.alerts.add(rule.id, Alert(image, "animal", 0.9), "waiting", 10)
    child = ChildProcess([sys.executable, "-c", ""], guarded.settings)
    scheduler = AlertScheduler(guarded.station, child)
    scheduler.poll()
    assert send_waiting(store, guarded.state, guarded.station.people) == 0
    assert (len(store.alerts.waiting(rule.id)), child.is_running) == (2, False)
    assert store.second_look.due_for_alerts(8) == guarded.images[:2]
    guarded.look()
    scheduler.poll()
    assert child.is_running
    child.stop()
    send_waiting(store, guarded.state, guarded.station.people)
    assert (sent, len(store.alerts.waiting(rule.id))) == (guarded.images[1:2], 0)


def test_a_frame_on_which_the_check_fails_stays_hidden(guarded, monkeypatch):
    monkeypatch.setattr(OnnxDetector, "detect", lambda *_: 1 / 0)
    guarded.look()
    assert visible(guarded) == [False] * 3


def test_choosing_to_hide_later_checks_the_frames_that_had_no_box(detecting):
    detecting.use_teacher(people_detector=detector_file())
    see(detecting, (0,))
    detecting.look()
    second_look = detecting.store.second_look
    assert (second_look.is_due(check_all=False), second_look.due(8, check_all=True)) == (False, [1])


def test_a_dog_in_front_of_a_truck_stays_an_animal():
    truck, dog, wheel = Box(0, 0, 0.9, 0.9), Box(0.1, 0.6, 0.2, 0.2), Box(0.6, 0.6, 0.2, 0.2)
    checked = [Detection(truck, "vehicle"), Detection(dog)]
    assert with_people([Detection(dog), Detection(wheel)], checked) == checked
