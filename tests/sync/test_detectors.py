"""A fleet in which only some stations have a detector."""

import pytest

from edge_agoe.sync.exchange import Choices, sync
from tests.detectors import LEFT, detector_file, said, see, teach


@pytest.mark.parametrize("has_detector", [(True, False), (False, True), (True, True)], ids=str)
def test_a_fleet_head_serves_with_and_without_a_detector(server, make_site, has_detector):
    teacher, learner = sites = make_site(), make_site()
    for site, has in zip(sites, has_detector, strict=True):
        site.use_detector(detector_file() if has else None)
    teach(teacher)
    server.enrol(teacher, "ridge")
    server.publish("ridge")
    assert "merged" in server.enrol(learner, "valley").release
    frames = [(100 * n, (colour, LEFT)) for n, colour in enumerate(["red", "yellow"])]
    assert said(see(learner, *frames, (900,))) == ["red deer", "yellow deer", "empty"]


def test_heads_with_and_without_crops_merge(server, make_site):
    plain, detecting = make_site(), make_site()
    detecting.use_detector(detector_file())
    for site, colour in ((plain, "red"), (detecting, "yellow")):
        teach(site, [colour], events=8)
        server.enrol(site, colour)
    assert server.publish("red").species == ["empty", "red deer", "yellow deer"]
    assert "merged" in sync(plain.station, Choices()).release
    assert said(see(plain, (10**6, ("yellow", LEFT)))) == ["yellow deer"]
    sync(detecting.station, Choices())
    assert detecting.store.models.decisions()[-1].figures["merged"]["error"] < 0.1
