"""What is made to be shared holds no person and no exact position, unless they are asked for."""

import csv
import io
import json
import math

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.formats.records_csv import COLUMNS
from edge_agoe.labelling.changes import add_labels
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.metadata import describe_project
from edge_agoe.survey.report import render_report
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, see
from tests.ingest.test_clips import clip
from tests.site import picture, table
from tests.teachers import one_class_detector

SHEET = """deployment,folder,lat,lon,timezone,start,end,notes,coordinateUncertainty
A,inbox,60.51496,8.24504,+1,2025-01-01,2025-01-05,by the den at 60.51496,20
"""
FRAMES = {
    "fox.jpg": (0, "fox"),
    "hiker.jpg": (5000, "hiker"),
    "after.jpg": (5001, "empty"),
    "walk.jpg": (9000, "dog; person"),
}


@pytest.fixture(params=["show", "hide"])
def visited(make_site, request):
    site = make_site(people=request.param)
    site.import_deployments(SHEET)
    site.ingest([site.put(name, picture(name, time)) for name, (time, _) in FRAMES.items()])
    site.label_rows([(name, species) for name, (_, species) in FRAMES.items()])
    site.store.metadata.list_species({"fox": "Vulpes", "dog": "Canis", "hiker": "Homo sapiens"})
    describe_project(site.store, title="Hills", contact="The park", sampling_design="targeted")
    return site


def copied(folder):
    return {str(path.relative_to(folder)) for path in folder.glob("*/*")}


def test_the_report_pictures_no_person_and_gives_no_position(visited):
    report = render_report(visited.station, EVERYTHING, 30)
    assert (report.count("data:image/jpeg"), report.count('alt="fox"')) == (1, 1)
    assert (">hiker<" in report) == (visited.settings.people == "show")
    assert "60.51" not in report
    asked = render_report(visited.station, EVERYTHING, 30, with_people=True, exact_positions=True)
    assert 'alt="hiker"' in asked
    assert "60.51496, 8.24504" in asked


def test_the_folders_hold_no_person(visited, caplog):
    assert copied(visited.exported("folders")) == {"fox/fox.jpg", "empty/after.jpg"}
    assert "2 file(s) that may show a person are withheld" in caplog.text
    assert len(copied(visited.exported("folders", with_people=True))) == 5


def test_a_person_whom_nobody_labelled_is_found_before_the_folders_are_filled(site):
    site.use_detector(one_class_detector())
    site.use_teacher(people_detector=detector_file())
    see(site, (0, (PERSON, LEFT)), (1,), (1000, ("red", RIGHT)))
    assert copied(site.exported("folders")) == {"animal/00001000.jpg"}


def test_one_frame_with_a_person_withholds_its_whole_clip(site):
    site.ingest([site.put("a.mp4", clip("mp4", 3, "2025-01-01T00:10:00Z"))])
    names = enumerate(["fox", "fox", "human"], 1)
    add_labels(site.store, {image: Label(frozenset([name])) for image, name in names}, "test")
    for selection in (EVERYTHING, Selection(["fox"])):
        assert copied(site.exported("folders", selection)) == set()


def test_a_package_withholds_people_rounds_positions_and_says_so(visited):
    folder = visited.exported("camtrap-dp")
    text = "".join(path.read_text() for path in folder.iterdir())
    for secret in (
        "hiker",
        "person",
        "Homo",
        "media,human",
        "walk.jpg",
        "60.514",
        "8.245",
        "the den",
    ):
        assert secret not in text
    assert [row["fileName"] for row in table(folder / "media.csv")] == ["fox.jpg"]
    events = [row for row in table(folder / "observations.csv") if not row["mediaID"]]
    assert [row["scientificName"] for row in events] == ["Vulpes", "Canis"]
    package = json.loads((folder / "datapackage.json").read_text())
    assert (package["coordinatePrecision"], package["spatial"]["coordinates"]) == (
        0.01,
        [[8.25, 60.51]],
    )
    assert "people" in package["description"]
    (row,) = table(folder / "deployments.csv")
    assert int(row["coordinateUncertainty"]) >= 20 + math.hypot(0.005, 0.005) * 111_320

    before = visited.deployments()["A"]
    visited.import_deployments((folder / "deployments.csv").read_text())
    after = visited.deployments()["A"]
    assert (after.latitude, after.details["coordinateUncertainty"]) == (before.latitude, "20")


def test_a_package_has_both_when_they_are_asked_for(visited):
    flags = "--format", "camtrap-dp", "--with-people", "--exact-positions"
    visited.run("export", *flags, "--output", folder := visited.folder / "out")
    assert len(table(folder / "media.csv")) == 4
    assert "Homo sapiens" in (folder / "observations.csv").read_text()
    (row,) = table(folder / "deployments.csv")
    assert (row["latitude"], row["coordinateUncertainty"]) == ("60.51496", "20")
    assert "coordinatePrecision" not in (folder / "datapackage.json").read_text()


def test_labels_get_out_of_a_station_that_cannot_finish_its_work(site):
    rows = site.put_scenes(1, 3)
    site.ingest()
    site.label_rows(rows[:8])
    add_labels(site.store, {9: Label(frozenset(["animal"]), {"animal": 2}, machine=True)}, "test")
    assert site.export("--best-guess")[8]["label"] == ""
    for model in site.files.models.paths():
        model.unlink()
    (site.state / "station.damaged").write_text("a fault")
    site.close()
    before = (site.state / "station.db").read_bytes()
    written = list(csv.DictReader(io.StringIO(site.run("export", "--labels-only").stdout)))
    assert (site.state / "station.db").read_bytes() == before
    site.open()
    assert [row["label"] for row in written] == ["red bird"] * 4 + ["green bird"] * 4 + [
        "animal"
    ] + [""] * 3
    assert (written[8]["count"], written[8]["label_source"]) == ("2", "machine")
    assert tuple(written[0]) == COLUMNS
    current = "prediction", "confidence", "novel", "other_predictions", "detections", "model"
    assert {row[name] for row in written for name in current} == {""}
    assert len(table(site.exported("csv", Selection(["red bird"]), labels_only=True))) == 4
    with pytest.raises(Refusal, match="CSV"):
        site.exported("coco", labels_only=True)
