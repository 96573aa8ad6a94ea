"""Boxes and counts, in and out."""

import json
from unittest.mock import patch

import pytest

from edge_agoe.labelling.changes import add_labels, apply_waiting, rename_species, undo
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.settle import settle_all
from edge_agoe.records.boxes import Box
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import EVERYTHING
from edge_agoe.survey.deployment_edits import describe
from edge_agoe.survey.metadata import describe_project, name_species
from edge_agoe.survey.report import render_report
from tests.detectors import LEFT, RIGHT, detector_file, see
from tests.site import table

HERD = [(0.1, 0.1, 0.2, 0.2), (0.4, 0.25, 0.25, 0.5), (0.75, 0.5, 0.25, 0.125)]
FRAMES = (0, ("red", LEFT)), (1, ("red", LEFT), ("red", RIGHT)), (2,)
FORMATS = "megadetector", "coco", "camtrap-dp"


def exported(site, format_):
    place = {"latitude": 0, "longitude": 0, "timezone": "+1"}
    describe(site.store, "1", place | {"start": "2025-01-01", "end": "2025-02-01"})
    describe_project(site.store, title="Ridge", contact="The park", sampling_design="targeted")
    name_species(site.store, "deer", "Cervus")
    return site.exported(format_)


def boxes_in(site, format_):
    """Of the first file, in shares of it."""
    path = exported(site, format_)
    if format_ == "camtrap-dp":
        rows = [row for row in table(path / "observations.csv") if row["mediaID"]]
        sides = "bboxX", "bboxY", "bboxWidth", "bboxHeight"
        return [[float(r[s]) for s in sides] for r in rows if r["mediaID"] == rows[0]["mediaID"]]
    document = json.loads(path.read_text())
    image = document["images"][0]
    if format_ == "megadetector":
        return [each["bbox"] for each in image["detections"]]
    notes = [each for each in document["annotations"] if each["image_id"] == image["id"]]
    sizes = [image["width"], image["height"]] * 2
    return [
        [a / b for a, b in zip(n["bbox"], sizes, strict=True)] for n in notes or image["detections"]
    ]


def three_deer(site, **more):
    detections = [
        {"category": "1", "conf": 0.9, "bbox": box, "classifications": [["0", 0.8]] * (n < 2)}
        for n, box in enumerate(HERD)
    ]
    document = {
        "detection_categories": {"1": "animal"},
        "classification_categories": {"0": "deer"},
        "images": [{"file": "00000000.jpg", "detections": [each | more for each in detections]}],
    }
    (site.folder / "in.json").write_text(json.dumps(document))
    return site.label_from(site.folder / "in.json")


@pytest.mark.parametrize("format_", FORMATS)
def test_a_station_with_no_labels_exports_real_boxes(detecting, format_):
    see(detecting, *FRAMES)
    (box,) = boxes_in(detecting, format_)
    assert Box(*box).overlap(Box(*LEFT)) > 0.85
    assert detecting.label_from(exported(detecting, format_)).change is None


@pytest.mark.parametrize("format_", FORMATS)
@pytest.mark.parametrize("detector", [detector_file, lambda: None], ids=["detector", "none"])
def test_three_deer_stay_three_boxes_through_every_format(make_site, format_, detector):
    first, second = sites = make_site(), make_site()
    for site in sites:
        site.use_detector(detector())
        see(site, *FRAMES)
    three_deer(first)
    second.label_from(exported(first, format_))
    for site in sites:
        assert boxes_in(site, format_) == [pytest.approx(box, abs=1e-3) for box in HERD]
        row = site.records()[0]
        assert (row.label, row.count, row.detections) == ("deer", "3", 3)


def test_imported_boxes_wait_for_their_image_and_are_its_crops(detecting):
    assert three_deer(detecting).waiting
    see(detecting, *FRAMES)
    apply_waiting(detecting.store)
    settle_all(detecting.station)
    assert best_box_of(detecting.store, 1, "deer") == Box(*HERD[1], 0.9)
    assert all(detecting.store.crops.of(1, Box(*box)) for box in HERD)


def test_boxes_outlast_a_correction_a_new_name_and_an_undo(site):
    (record,) = see(site, (0,))
    three_deer(site)
    site.label(record.file, "elk")
    rename_species(site.store, "elk", "wapiti")
    assert [box[:4] for box in site.store.labels.current(1).boxes["wapiti"]] == HERD
    site.label(record.file, "empty")
    assert site.records()[0].detections is None
    undo(site.store)
    assert site.records()[0].detections == 3


@pytest.mark.parametrize("format_", FORMATS)
def test_the_stations_own_boxes_never_come_back_as_a_rangers(detecting, format_):
    see(detecting, *FRAMES)
    detecting.label("00000000.jpg", "deer")
    assert len(boxes_in(detecting, format_)) == 1
    detecting.label_from(exported(detecting, format_))
    assert detecting.store.labels.current(1) == Label(frozenset(["deer"]))


def test_an_events_count_is_the_most_in_one_frame_and_a_rangers_wins(detecting):
    def counts():
        rows = table(exported(detecting, "camtrap-dp") / "observations.csv")
        (visit,) = table(exported(detecting, "camtrapr"))
        return visit["Count"], [row["count"] for row in rows]

    see(detecting, *FRAMES)
    assert counts() == ("2", ["2", "1", "1", "1", ""])
    add_labels(detecting.store, {1: Label(frozenset(["deer"]), {"deer": 5})}, "test")
    assert counts() == ("5", ["5", "1", "4", "1", "1", ""])
    add_labels(detecting.store, {2: Label(frozenset(["deer"]))}, "test")
    add_labels(detecting.store, {1: Label(frozenset(["deer"]), {"deer": 1})}, "test")
    assert counts()[0] == "1"


@pytest.mark.parametrize(
    ("size", "total", "expected"),
    [(100, None, ("2", 2)), (100, 5, ("5", 2)), (None, None, ("2", None))],
)
def test_cocos_boxes_are_counted_unless_it_has_a_count(site, caplog, size, total, expected):
    see(site, (0,))
    notes = [{"bbox": [x, 10, 20, 20]} for x in (10, 50)] + [{"count": total}] * bool(total)
    document = {
        "images": [{"id": 1, "file_name": "00000000.jpg", "width": size, "height": size}],
        "categories": [{"id": 1, "name": "deer"}],
        "annotations": [note | {"image_id": 1, "category_id": 1} for note in notes],
    }
    (site.folder / "in.json").write_text(json.dumps(document))
    site.label_from(site.folder / "in.json")
    assert [(row.count, row.detections) for row in site.records()] == [expected]
    assert ("no width and height" in caplog.text) == (size is None)


def test_the_reports_picture_is_the_frame_with_the_largest_animal(detecting):
    see(detecting, (0, ("red", (0.1, 0.4, 0.1, 0.1))), (59, ("red", RIGHT)), (118, ("red", LEFT)))
    with patch("edge_agoe.survey.report._inline", return_value="") as inline:
        render_report(detecting.station, EVERYTHING, 30)
    copy, (box,) = inline.call_args.args
    assert copy == detecting.store.copies.of(2)
    assert box.overlap(Box(*RIGHT)) > 0.85


@pytest.mark.parametrize("bbox", [[float("nan"), 0, 0.5, 0.5], [120, 80, 300, 200]])
def test_a_box_that_is_not_in_its_image_is_left_out_with_a_warning(site, caplog, bbox):
    see(site, (0,))
    three_deer(site, bbox=bbox)
    assert [(row.label, row.detections) for row in site.records()] == [("deer", None)]
    assert "no part inside its image" in caplog.text
