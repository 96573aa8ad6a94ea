import json
import os
import re
import shlex
import shutil
from datetime import date

import frictionless
import jsonschema
import pytest
from referencing import Registry, Resource

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import add_labels
from edge_agoe.records.boxes import Box
from edge_agoe.server.survey.exports import FleetTables
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.deployment_edits import describe
from edge_agoe.survey.metadata import describe_project, name_species
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.sheets import ExportOptions
from tests.site import picture, run, table

FILES = {
    "north/a.jpg": (
        0,
        Label(frozenset(["buck", "fox"]), {"buck": 2}, boxes={"buck": (Box(0.5, 0, 0.5, 1),)}),
    ),
    "north/b.jpg": (1, Label(frozenset(["empty"]))),
    "north/c.jpg": (2, None),
    "south/a.jpg": (0, Label(frozenset(["doe"]), {"doe": 1})),
    "south/d.jpg": (90_000, Label(frozenset(["fox"]), machine=True, confidence=0.8)),
    "=1+1..é.jpg": (5000, Label(frozenset(["=cmd!'x'"]))),
    "~/f.jpg": (None, Label(frozenset(["person"]))),
}
PLACE = {"latitude": -1.5, "longitude": 36.8, "timezone": "-08:00"}


def fill(site):
    paths = [site.put(name, picture(name, seconds)) for name, (seconds, _) in FILES.items()]
    site.ingest([*paths, site.put("broken.jpg", b"text")])
    return site


@pytest.fixture
def surveyed(site):
    store = fill(site).store
    add_labels(store, {n: label for n, (_, label) in enumerate(FILES.values(), 1) if label}, "test")
    describe(store, list("1234"), PLACE | {"start": "2025-01-01", "end": "2025-02-01"})
    describe(store, "1", {"site": "=North"})
    describe_project(store, title="Ridge", contact="The park", sampling_design="targeted")
    for name, taxon in {"buck": "Odocoileus", "doe": "Odocoileus", "fox": "Vulpes"}.items():
        name_species(store, name, taxon)
    name_species(store, "=cmd!'x'", "Lynx rufus")
    return site


def exported(site, format_, selection=EVERYTHING, with_people=True):
    return site.exported(format_, selection, new_project=True, with_people=with_people)


@pytest.mark.parametrize("format_", ["csv", "camtrap-dp", "timelapse", "coco", "megadetector"])
def test_labels_make_the_round_trip_and_predictions_never_become_labels(
    surveyed, make_site, format_
):
    path, other = exported(surveyed, format_), fill(make_site())
    assert surveyed.records()[2].prediction != "unknown"
    assert other.label_from(path).waiting == []
    assert other.labels() == surveyed.labels()
    details = [[(r.label_source, r.count) for r in site.records()] for site in (other, surveyed)]
    if format_ == "megadetector":
        assert {source for source, _ in details[0]} == {"machine", None}
    else:
        assert details[0] == details[1]
    assert surveyed.label_from(path).change is None
    for sheet in [path] if format_ in ("csv", "timelapse") else path.glob("*.csv"):
        cells = [cell for row in table(sheet) for cell in row.values()]
        assert [cell for cell in cells if re.match(r"[=+@]|-\D", cell)] == []


def test_a_package_that_cannot_be_finished_leaves_the_earlier_one_whole(surveyed):
    folder = exported(surveyed, "camtrap-dp")
    before = {path: path.read_bytes() for path in folder.glob("*.csv")}
    (folder / "datapackage.json").unlink()
    (folder / "datapackage.json").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        exported(surveyed, "camtrap-dp", Selection(deployments=[1]))
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def test_an_undated_image_has_a_time_that_timelapse_will_take(site):
    os.utime(site.put("undated.jpg", picture(1)), (0, 86400))
    site.ingest()
    (row,) = table(exported(site, "timelapse"))
    assert row["DateTime"] == "1970-01-02 00:00:00"


def validated(folder, standard):
    """The rows of each table."""
    descriptor = json.loads((folder / "datapackage.json").read_text())
    # The profile refers to two schemas on the web. frictionless checks the first by itself.
    geojson = frictionless.settings.GEOJSON_PROFILE
    outside = {
        "https://specs.frictionlessdata.io/schemas/data-package.json": {},
        "http://json.schemastore.org/geojson.json": geojson,
    }
    draft = {"$schema": "http://json-schema.org/draft-04/schema#"}
    registry = Registry().with_resources(
        (address, Resource.from_contents(schema | draft)) for address, schema in outside.items()
    )
    profile = json.loads((standard / "camtrap-dp-profile.json").read_text("utf-8"))
    jsonschema.Draft4Validator(profile, registry=registry).validate(descriptor)
    del descriptor["profile"]
    for resource in descriptor["resources"]:
        resource["schema"] = json.loads((standard / resource["schema"].split("/")[-1]).read_bytes())
    report = frictionless.Package(descriptor, basepath=str(folder)).validate()
    assert report.flatten(["type", "message"]) == []
    return [task.stats.get("rows", 0) for task in report.tasks]


def test_a_fleets_package_is_valid_with_events_alone(surveyed, server, data, tmp_path):
    server.enrol(surveyed, "ridge")
    FleetTables(server.fleet, "camtrap-dp", Asked(), (), ExportOptions()).write_package(tmp_path)
    assert validated(tmp_path, data / "camtrap-dp") == [4, 0, 5]


@pytest.mark.parametrize(("with_people", "rows"), [(True, [4, 7, 15]), (False, [4, 6, 13])])
def test_the_package_is_valid_by_the_standards_own_schemas(surveyed, data, with_people, rows):
    folder = exported(surveyed, "camtrap-dp", with_people=with_people)
    assert validated(folder, data / "camtrap-dp") == rows
    assert table(folder / "media.csv")[0]["timestamp"] == "2025-01-01T00:00:00-08:00"
    events = [row for row in table(folder / "observations.csv") if not row["mediaID"]]
    assert [row["classificationMethod"] for row in events].count("machine") == 1


def test_the_standards_example_imports_with_its_ten_images_labelled(site, data):
    example = data / "camtrap-dp/example"
    shutil.copytree(example / "media", site.inbox / "card", copy_function=shutil.copyfile)
    site.ingest()
    done = site.run("label", "--from", example / "datapackage.json")
    assert done.stdout.startswith("10 labelled")
    assert [(r.label, r.label_source) for r in site.records()] == [("great herons", "machine")] * 10
    assert site.store.metadata.scientific_names()["great herons"] == "Ardea"


def test_what_a_package_lacks_is_named_with_commands_that_mend_it(site):
    site.put("a.jpg", picture(1, 0))
    site.ingest()
    site.label("a.jpg", "red fox")
    with pytest.raises(Refusal, match="latitude") as refusal:
        exported(site, "camtrap-dp")
    assert not (site.folder / "camtrap-dp").exists()
    values = {"DEGREES": "-1.5", "OFFSET": "+3", "DATE": "2025-01-01", "DESIGN": "targeted"}
    for command in re.findall(r": edge-agoe (.*)", str(refusal.value)):
        words = [values.get(word, word) for word in shlex.split(command)]
        run(*words, env=os.environ | {"EDGE_AGOE_STATE": str(site.state)})
    site.run("export", "--format", "camtrap-dp", "--output", site.folder / "out", "--camera", "1")
    assert table(site.folder / "out/deployments.csv")[0]["deploymentEnd"].endswith("23:59:59+03:00")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"latitude": 91}, "--latitude"),
        ({"longitude": float("nan")}, "--longitude"),
        ({"timezone": "../etc"}, "--timezone"),
        ({"start": "2025-02-01", "end": "2025-01-01"}, "end before"),
    ],
)
def test_a_cameras_mistaken_details_are_refused(site, given, message):
    before = fill(site).store.deployments.all()
    with pytest.raises(Refusal, match=message):
        describe(site.store, "1", {"site": "North", **given})
    assert site.store.deployments.all() == before


def test_a_date_that_could_be_misread_is_refused(site):
    refused = fill(site).run("deployments", "edit", "1", "--start", "01/02/2025", check=False)
    assert "--start must be like" in refused.stderr


def test_megadetectors_file_keeps_people_out_of_the_classes_and_names_failures(surveyed):
    document = json.loads(exported(surveyed, "megadetector").read_text())
    images = {image["file"]: image for image in document["images"]}
    assert set(document["classification_categories"].values()) == {"=cmd!'x'", "buck", "doe", "fox"}
    assert images["north/b.jpg"]["detections"] == []
    assert images["broken.jpg"]["detections"] is None
    (person,) = images["~/f.jpg"]["detections"]
    assert (person["category"], person["bbox"]) == ("2", [0, 0, 1, 1])


def test_camtraprs_table_has_a_row_for_each_dated_visit(surveyed):
    rows = table(exported(surveyed, "camtrapr", Selection(species=["fox", "person"])))
    assert [(r["Station"], r["DateTimeOriginal"], r["LabelSource"]) for r in rows] == [
        ("'=North", "2025-01-01 00:00:00", "ranger"),
        ("south (2)", "2025-01-02 01:00:00", "machine"),
    ]


@pytest.mark.parametrize(
    ("filters", "files"),
    [
        ({"species": ["doe", "buck"], "by_ranger": True}, ["north/a.jpg", "south/a.jpg"]),
        ({"deployments": [2], "min_confidence": 0.9}, ["south/a.jpg"]),
        ({"since": date(2025, 1, 2), "until": date(2025, 1, 2)}, ["south/d.jpg"]),
        ({"by_ranger": False, "deployments": [1, 2]}, ["north/c.jpg", "south/d.jpg"]),
    ],
)
def test_filters_choose_the_images(surveyed, filters, files):
    assert [row["file"] for row in table(exported(surveyed, "csv", Selection(**filters)))] == files
