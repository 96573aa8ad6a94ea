"""Adding, changing and losing a station's detector."""

import json
import shutil

import pytest

from edge_agoe.daemon.archive_scheduler import ArchiveScheduler
from edge_agoe.errors import Refusal
from edge_agoe.governor.limits import Governor
from edge_agoe.maintenance.backup import back_up
from edge_agoe.maintenance.restore import restore
from edge_agoe.predict.detector import Backfill, DetectorLoader
from edge_agoe.predict.retention import prune
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.station.state import NoStation, open_station
from edge_agoe.status import read_status
from tests.detectors import LEFT, RIGHT, detector_file, said, scene, see, teach
from tests.site import create_station, run

LATER = 10**6


def backfill_of(site):
    return Backfill(site.store, DetectorLoader(site.station))


def test_the_archive_catches_up_with_its_labels_first_and_no_card(site):
    teach(site)
    see(site, *[(LATER + 100 * n, ("red", RIGHT)) for n in range(6)])
    shutil.rmtree(site.inbox)
    site.use_detector(detector_file())
    backfill = backfill_of(site)
    assert read_status(site.station).waiting_for_boxes == 42
    while backfill.count_due() and site.loaded().views == 1:
        backfill.step()
    assert read_status(site.station).waiting_for_boxes == 6
    backfill.finish()
    settle_all(site.station)
    assert read_status(site.station).waiting_for_boxes == 0
    assert [(r.prediction[-4:], r.detections) for r in site.records()[-6:]] == [("deer", 1)] * 6


def test_it_waits_for_the_governor(site):
    see(site, (0, ("red", LEFT)))
    site.use_detector(detector_file())
    for least, works in ((10**9, False), (0, True)):
        governor = Governor(site.settings.model_copy(update={"min_free_mib": least}), site.state)
        scheduler = ArchiveScheduler(Settler(site.station), backfill_of(site), governor)
        while scheduler.step():
            pass
        assert read_status(site.station).waiting_for_boxes == (not works)


def test_without_its_detector_a_station_goes_back_to_whole_frames(detecting):
    teach(detecting)
    detecting.use_detector(None)
    settle_all(detecting.station)
    assert detecting.loaded().views == 1
    assert not any(record.detections for record in detecting.records())
    assert said(see(detecting, (LATER, ("red", LEFT)))) == ["red deer"]


def test_a_damaged_detector_is_mended_from_its_spare_or_else_reported(detecting):
    name = detecting.store.detections.detector().onnx
    prune(detecting.store, detecting.files, 2)
    (detecting.state / "models" / name).write_text("damaged")
    assert said(see(detecting, (0, ("red", LEFT)))) == ["animal"]
    for path in detecting.state.rglob(name):
        path.write_text("damaged")
    assert said(see(detecting, (100, ("red", LEFT)))) == [None]
    assert "The detector is not running" in read_status(detecting.station).warnings[0]


def test_a_backup_carries_the_detector_and_the_boxes(detecting, tmp_path):
    (record,) = see(detecting, (0, ("red", LEFT)))
    restore(back_up(detecting.store, detecting.state, tmp_path / "backup"), tmp_path / "new")
    with open_station(tmp_path / "new") as station:
        assert station.store.records.get(1) == record
        assert station.load_detector(station.store.detections.detector()).detect(scene(0)) == []


def test_offline_a_station_is_made_with_a_notice_unless_a_detector_was_asked_for(
    weights, tmp_path, caplog
):
    (tmp_path / "bad.onnx").write_text("text")
    for detector, cause in (("default", "not available"), (tmp_path / "bad.onnx", "ONNX")):
        with pytest.raises(Refusal, match=cause):
            create_station(tmp_path / "state", weights, detector)
        with pytest.raises(NoStation), open_station(tmp_path / "state"):
            pass
    create_station(tmp_path / "state", weights, "")
    assert "init --detector default" in caplog.text


def test_one_command_adds_a_detector_and_the_daemon_gives_old_and_new_images_boxes(site):
    see(site, (0, ("red", LEFT)))
    (site.folder / "md.onnx").write_bytes(detector_file("v5"))
    assert "1 earlier image" in site.run("init", "--detector", site.folder / "md.onnx").stdout
    site.put("new.jpg", scene(100, ("red", LEFT), ("red", RIGHT)))
    site.run("watch", site.inbox, "--once")
    found = [(row["prediction"], row["detections"]) for row in site.export()]
    assert found == [("animal", "1"), ("animal", "2")]
    assert site.status()["detector"] == "md.onnx"


@pytest.mark.slow
def test_the_daemon_follows_the_setting_and_outlives_a_bad_one(make_site, tmp_path):
    site = make_site(detector=str(tmp_path / "md.onnx"))
    site.put("a.jpg", scene(0, ("red", LEFT)))
    assert "Cannot read" in site.run("watch", site.inbox, "--once").stderr
    (tmp_path / "md.onnx").write_bytes(detector_file())
    run("watch", site.inbox, "--once", "--state", site.state)
    assert site.export()[0]["prediction"] == "animal"
    findings = json.loads(site.run("doctor", "--json").stdout)
    assert "md.onnx runs." in [each["detail"] for each in findings]
