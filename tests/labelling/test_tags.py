"""Tags, counts and "can't tell", on the way in and on the way out."""

import json
import shutil
from datetime import datetime

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_files import read_labels
from edge_agoe.labelling.changes import label_files, rename_species, undo
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.settle import Settler
from edge_agoe.records.tags import Group, flattened
from edge_agoe.survey.deployment_edits import describe
from edge_agoe.survey.metadata import describe_project
from tests.site import picture, table

SHEET = """File,RelativePath,DateTime,Species,ScientificName,\
Count,Sex,LifeStage,Comment,Analyst,Collar,DeleteFlag
0.jpg,,2025-01-01 00:00:00,deer,Cervus elaphus,1,F,adult,"=limps; 100% | sure",Ranger 1,,false
0.jpg,,2025-01-01 00:00:00,deer,Cervus elaphus,2,Male,calf,,Ranger 1,red: 7,false
1.jpg,,2025-01-01 01:00:00,fox,Vulpes vulpes,1,m,,,,,false
1.jpg,,2025-01-01 01:00:00,deer,,1,,,,,,false
2.jpg,,2025-01-01 02:00:00,Can\u2019t tell,,,,,a blur,,,false
3.jpg,,2025-01-01 03:00:00,,,,,,look again,,,false
"""
DOE = {
    "sex": "female",
    "age": "adult",
    "comment": "=limps; 100% | sure",
    "identified_by": "Ranger 1",
}
CALVES = {"sex": "male", "age": "calf", "identified_by": "Ranger 1", "Collar": "red: 7"}


def fill(site):
    for number in range(4):
        site.put(f"{number}.jpg", picture(number, 3600 * number))
    site.ingest()
    return site


@pytest.fixture
def tagged(site):
    (site.folder / "in.csv").write_text(SHEET, "utf-8")
    fill(site).label_from(site.folder / "in.csv")
    place = {"latitude": 0, "longitude": 0, "timezone": "+1"}
    describe(site.store, "1", place | {"start": "2025-01-01", "end": "2025-02-01"})
    describe_project(site.store, title="Ridge", contact="The park", sampling_design="targeted")
    return site


def tags_of(site):
    labels = map(site.store.labels.current, range(1, 5))
    return [{name: flattened(groups) for name, groups in each.tags.items()} for each in labels]


def test_a_sheets_tags_are_kept_and_what_is_not_read_is_named(tagged):
    assert tagged.store.labels.current(1).tags == {"deer": (Group(1, DOE), Group(2, CALVES))}
    assert tagged.store.metadata.scientific_names() == {
        "deer": "Cervus elaphus",
        "fox": "Vulpes vulpes",
    }
    assert read_labels(tagged.folder / "in.csv").notes == [
        "These columns are kept as your own tags: 'Collar'.",
        "These columns are not read: 'DateTime', 'DeleteFlag'.",
        "1 row(s) have tags but no species, and are not kept.",
    ]
    rows = table(tagged.exported("csv"))
    assert [(r["count"], r["sex"], r["tag:Collar"]) for r in rows[:2]] == [
        ("3", "female|male", "red: 7"),
        ("1; 1", "fox: male", ""),
    ]
    assert rows[0]["comment"].startswith("'=")


@pytest.mark.parametrize("format_", ["csv", "timelapse", "coco", "camtrap-dp"])
def test_tags_make_the_round_trip(tagged, make_site, format_):
    path, other = tagged.exported(format_, new_project=True), fill(make_site())
    other.label_from(path)
    assert tags_of(other) == tags_of(tagged)
    assert other.labels() == tagged.labels()
    if format_ != "csv":  # which has one row for an image
        assert other.store.labels.current(1) == tagged.store.labels.current(1)
    assert tagged.label_from(path).change is None


def test_each_format_has_them_in_its_own_places(tagged):
    rows = table(tagged.exported("camtrap-dp") / "observations.csv")
    columns = "count", "sex", "lifeStage", "classifiedBy", "observationTags"
    assert [[row[c] for c in columns] for row in rows[:2]] == [
        ["1", "female", "adult", "Ranger 1", "label:deer"],
        ["2", "male", "", "Ranger 1", "label:deer|age:calf|Collar:red: 7"],
    ]
    assert [row["observationType"] for row in rows if row["observationComments"] == "a blur"] == [
        "unknown"
    ] * 2
    visits = {row["FileName"]: row for row in table(tagged.exported("camtrapr"))}
    assert (visits["0.jpg"]["Count"], visits["0.jpg"]["metadata_sex"]) == ("3", "female|male")


def test_the_standards_example_keeps_its_deployments_and_tags(site, data, tmp_path):
    package = shutil.copytree(
        data / "camtrap-dp/example", tmp_path / "in", copy_function=shutil.copyfile
    )
    text = (package / "observations.csv").read_text("utf-8")
    tagged = "Ardea,1,adult,male,foraging|vigilance,H7,"
    (package / "observations.csv").write_text(
        text.replace("event,animal,,Ardea,1,,,,,", f"event,animal,,{tagged}"), "utf-8"
    )
    shutil.copytree(package / "media", site.inbox / "media")
    site.ingest()
    site.run("deployments", "import", package / "datapackage.json")
    site.run("label", "--from", package)
    site.run("deployments", "edit", *site.deployments(), "--ran-until", "2021-05-01")
    out = site.exported("camtrap-dp", exact_positions=True)

    def normal(row):
        times = {
            key: datetime.fromisoformat(row[key]) for key in ("deploymentStart", "deploymentEnd")
        }
        return row | times

    assert list(map(normal, table(out / "deployments.csv"))) == list(
        map(normal, table(package / "deployments.csv"))
    )
    columns = "deploymentID", "scientificName", "lifeStage", "sex", "behavior", "individualID"
    assert {tuple(row[c] for c in columns) for row in table(out / "observations.csv")} == {
        ("62c200a9", "Ardea", "adult", "male", "foraging|vigilance", "H7")
    }
    assert json.loads((out / "datapackage.json").read_text())["project"]["individualAnimals"]


def test_a_correction_keeps_the_count_and_the_tags_but_not_who_identified_it(site):
    fill(site).run(
        "label",
        "0.jpg",
        "--as",
        "deer",
        "--count",
        "3",
        "--tag",
        "Sex=F",
        "--tag",
        "identified by=Ranger 1",
    )
    site.label("0.jpg", "elk")
    label_files(site.store, ["0.jpg"], frozenset(), tags={"age": "adult"})
    rename_species(site.store, "elk", "wapiti")
    assert (site.records()[0].count, tags_of(site)[0]) == (
        "3",
        {"wapiti": {"sex": "female", "age": "adult"}},
    )
    label_files(site.store, ["0.jpg"], frozenset(), 4, {"sex": ""})
    assert (site.records()[0].count, tags_of(site)[0]) == ("4", {"wapiti": {"age": "adult"}})
    undo(site.store)
    assert site.records()[0].sex == "female"
    with pytest.raises(Refusal, match="with --as"):
        label_files(site.store, ["1.jpg"], frozenset(), 2)


def test_what_a_ranger_cannot_tell_leaves_the_queue_and_is_neither_learned_nor_a_mistake(site):
    site.teach(1, 3)
    rows = site.put_scenes(4, 4)
    site.ingest()
    site.label_rows([(file, "cannot tell") for file, _ in rows])
    assert LabelQueue(site.store, Settler(site.station)).next() is None
    assert site.loaded().classifier.species == ["blue bird", "green bird", "red bird"]
    assert site.store.predictions.accuracy() == (0, 0)
    assert site.store.labels.coarse_counts() == {"can't tell": 4}


def test_a_listed_species_is_no_misspelling_and_goes_by_its_scientific_name_too(site):
    fill(site).label("0.jpg", "roe deer")
    assert site.label("1.jpg", "red deer").new_species == {"red deer": "roe deer"}
    undo(site.store)
    (site.folder / "list.csv").write_text(
        "name,latin name\nroe deer,Capreolus capreolus\nred deer,Cervus elaphus"
    )
    site.run("species", "import", site.folder / "list.csv")
    assert site.label_rows([("1.jpg", "Cervus elaphus")]).new_species == {"red deer": None}
    (site.folder / "in.csv").write_text(
        "file,species,scientific name\n2.jpg,hog deer,Axis porcinus"
    )
    site.store.metadata.list_species({"hog dear": "Other species"})
    assert site.label_from(site.folder / "in.csv").new_species == {"hog deer": None}
