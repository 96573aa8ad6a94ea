import contextlib
import json
import shutil
from operator import attrgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_files import read_labels

FOX = "id;mammalia;carnivora;canidae;vulpes;vulpes;red fox"
DETECTOR = {"detection_categories": {"1": "animal", "2": "person", "3": "vehicle"}}
NOON = "2026-05-01T12:00:00Z"
HEADER = "deploymentID,mediaID,eventStart,eventEnd,observationLevel,observationType,scientificName"
SEEN = f"d,m,{NOON},{NOON},media"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "given"

    def read(content, *fields):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_labels(path).rows
        return list(map(attrgetter("file", "species", *fields), rows))

    return read


def box(category, conf, *classifications):
    return {"category": category, "conf": conf, "classifications": list(classifications)}


def test_megadetectors_boxes_become_one_word_for_each_thing(read):
    detections = {
        "blank": [],
        "faint": [box("1", 0.02)],
        "unsure": [box("1", 0.15)],
        "strange": [box("9", 0.9)],
        "animal": [box("1", 0.9)],
        "fox": [box("1", 0.9, ["1", 0.1], ["0", 0.8]), box("1", 0.3)],
        "walker": [box("2", 0.95), box("1", 0.7)],
        "failed": None,
    }
    images = [{"file": name, "detections": each} for name, each in detections.items()]
    names = {"classification_categories": {"0": "red fox", "1": "wolf"}}
    document = (
        DETECTOR | names | {"images": images, "classification_category_descriptions": {"0": FOX}}
    )
    assert read(json.dumps(document).encode("utf-16"), "confidence", "taxon.scientific_name") == [
        ("blank", "empty", None, ""),
        ("faint", "empty", None, ""),
        ("unsure", "", None, ""),
        ("strange", "", None, ""),
        ("animal", "animal", 0.9, ""),
        *[("fox", "red fox", 0.8, "Vulpes vulpes")] * 2,
        ("walker", "human", 0.95, ""),
        ("walker", "animal", 0.7, ""),
        ("failed", "", None, ""),
    ]


def test_speciesnets_predictions_bring_their_scientific_names(read):
    taxa = [FOX, "id;aves;;;;;bird", "id;;;;;;blank", "id" + ";no cv result" * 6, None]
    predictions = [{"filepath": "a", "prediction": each, "prediction_score": 0.9} for each in taxa]
    assert [
        row[1:] for row in read({"predictions": predictions}, "taxon.scientific_name", "machine")
    ] == [
        ("red fox", "Vulpes vulpes", True),
        ("bird", "Aves", True),
        ("blank", "", True),
        *[("", "", True)] * 2,
    ]


def test_timelapses_folders_and_counts_are_read(read):
    text = "\ufeffRootFolder,File,RelativePath,DateTime,Species,Count\r\n"
    text += "all,a.jpg,north\\May, 2026-05-01 05:30:00,fox,2\r\nall,b.jpg,,,deer,many\r\n"
    assert read(text, "count") == [("north\\May/a.jpg", "fox", 2), ("b.jpg", "deer", None)]


def test_timelapses_field_of_several_choices_is_several_species(read):
    text = 'File,RelativePath,Species\na.jpg,,"fox,deer"\nb.jpg,,"deer, mule"\n'
    assert read(text) == [("a.jpg", "fox"), ("a.jpg", "deer"), ("b.jpg", "deer, mule")]


def test_wildlife_insights_tells_its_computer_from_its_people(read):
    text = (
        "filename,is_blank,identified_by,class,genus,species,common_name,number_of_objects\n"
        "a.jpg,0,A volunteer,Mammalia,Panthera,onca,Jaguar,2\n"
        "b.jpg,1,Computer vision,,,,Blank,1\n"
        "c.jpg,0,A volunteer,Mammalia,Mazama,,,\n"
        "d.jpg,0,Computer vision,No CV Result,No CV Result,No CV Result,No CV Result,1\n"
    )
    assert read(text, "machine", "taxon.scientific_name") == [
        ("a.jpg", "Jaguar", False, "Panthera onca"),
        ("b.jpg", "empty", True, ""),
        ("c.jpg", "Mazama", False, "Mazama"),
        ("d.jpg", "", True, ""),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xff\xd8\xff\xe0", "given is a JPEG image"),
        (b"SQLite format 3\0", "SQLite database"),
        ('{"images": [', "not whole JSON"),
        ("[" * 100_000, "nested hundreds deep"),
        ({"type": "FeatureCollection"}, "JSON of another kind"),
        ({"predictions": [{"path": "a"}]}, "not valid SpeciesNet: predictions.0.filepath"),
        (DETECTOR | {"images": [{"file": "a", "detections": [box("1", 1, ["7", 1])]}]}, "'7'"),
        (
            {"images": [], "categories": [], "annotations": [{"image_id": 1, "category_id": 0}]},
            "COCO",
        ),
        ({"resources": []}, "no table of media"),
        ({"resources": [{"name": "media", "path": "../media.csv"}]}, "is outside"),
        ("observationID,deploymentID\n", "Give its datapackage.json"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_of_the_wrong_format_is_refused_by_name(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


def test_a_package_with_only_events_labels_the_media_within_them(data, tmp_path):
    shutil.copytree(
        data / "camtrap-dp/example",
        tmp_path,
        dirs_exist_ok=True,
        ignore=lambda *_: ["media"],
        copy_function=shutil.copyfile,
    )
    table = tmp_path / "observations.csv"
    lines = table.read_text("utf-8").splitlines(keepends=True)
    table.write_text("".join(line for line in lines if ",media," not in line), "utf-8")
    rows = [row for row in read_labels(tmp_path).rows if row.taken.startswith("2021-04-11T20:43")]
    assert [(row.taxon.scientific_name, row.confidence) for row in rows] == [("Ardea", 0.89)] * 10
    table.write_text("".join(lines).replace("2020-05-30T02:57:37Z", "30/05/2020", 1), "utf-8")
    with pytest.raises(Refusal, match=r"observations\.csv, line 2: eventStart"):
        read_labels(tmp_path)


@pytest.fixture
def package(tmp_path):
    """Reads a Camtrap DP of one image, with the given table of observations."""
    tables = [{"name": name, "path": f"{name}.csv"} for name in ("media", "observations")]
    (tmp_path / "datapackage.json").write_text(json.dumps({"resources": tables}))
    media = f"mediaID,deploymentID,timestamp,filePath\nm,d,{NOON},a.jpg\n"
    (tmp_path / "media.csv").write_text(media)

    def read(observations):
        (tmp_path / "observations.csv").write_text(observations)
        return [(row.file, row.species) for row in read_labels(tmp_path).rows]

    return read


@pytest.mark.parametrize(
    "header", [HEADER, HEADER.upper(), f"sep=,\n{HEADER}", f"Season 2026\n\n{HEADER}"]
)
def test_a_packages_header_is_found_as_a_sheets_is(package, header):
    assert package(f"{header}\n{SEEN},animal,Vulpes\n") == [("a.jpg", "Vulpes")]


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        ("", r"observations\.csv needs a header"),
        (f"{HEADER}\n{SEEN},Tier,Vulpes\n", "line 2: observationType: .* 'animal'"),
    ],
)
def test_observations_that_cannot_be_read_are_not_taken_for_none(package, observations, message):
    with pytest.raises(Refusal, match=message):
        package(observations)


keys = st.sampled_from(
    [
        *("images", "categories", "annotations", "predictions", "detection_categories"),
        *("resources", "file", "detections", "filepath", "prediction", "id", "name", "path"),
    ]
)
values = st.recursive(
    st.none() | st.floats() | st.text(max_size=3) | st.just("media"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner),
)


@given(st.dictionaries(keys, values, min_size=1))
def test_any_json_gives_rows_or_a_refusal(read, document):
    with contextlib.suppress(Refusal):
        assert all(isinstance(species, str) for _, species in read(document))
