"""What other tools really write, and what they make of our exports."""

import json

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_files import read_labels
from edge_agoe.formats.label_sheet import SheetOptions
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import apply_waiting
from edge_agoe.labelling.dataset import add_dataset, read_dataset
from tests.site import picture, table


@pytest.fixture
def load(site):
    for number, name in enumerate(("a.jpg", "b.jpg", "c.jpg", "north/x.jpg", "south/x.jpg")):
        site.put(name, picture(number, number))
    site.ingest()

    def load(content, name="in.csv", **options):
        (site.folder / name).write_text(
            content if isinstance(content, str) else json.dumps(content)
        )
        site.label_from(site.folder / name, **options)
        return {r.file: (r.label, r.label_source, r.count) for r in site.records() if r.label}

    return load


def test_addaxais_rows_are_a_machines_until_a_person_has_verified_them(site, load):
    site.label("b.jpg", "otter")
    rows = "a.jpg,mink,0.21,False\nb.jpg,mink,0.9,False\nnorth/x.jpg,stoat,1.0,True"
    assert load(f"relative_path,label,confidence,human_verified\n{rows}") == {
        "a.jpg": ("mink", "machine", None),
        "b.jpg": ("otter", "ranger", None),
        "north/x.jpg": ("stoat", "ranger", None),
    }
    assert site.store.labels.current(1).confidence == 0.21


@pytest.mark.parametrize(
    "rows",
    [
        "a.jpg,image,animal\nb.jpg,image,blank",
        "a,image,animal\nb,image,blank",
        "b,video,blank\na,image,animal",
        "a,image,animal\nb,video,blank",
    ],
)
def test_a_row_of_data_is_never_taken_for_the_header(load, rows):
    with pytest.raises(Refusal, match="--file-column"):
        load(f"Bild,Typ,Art\n{rows}")


IMAGES = """\
project_id,deployment_id,image_id,sequence_id,filename,wi_taxon_id,genus,species,common_name
1,D,i1,s1,a.jpg,t,Vulpes,vulpes,Red Fox
1,D,i2,s2,b.jpg,t,No CV Result,No CV Result,No CV Result
1,D,i3,s3,c.jpg,t,,,Blank
1,D,i4,s4,north/x.jpg,t,Meles,meles,Badger
"""
SEQUENCES = """\
project_id,deployment_id,sequence_id,is_blank,identified_by,wi_taxon_id,\
genus,species,common_name,group_size,sex
1,D,s1,0,Ranger 1,t,Vulpes,vulpes,Red Fox,2,Female
1,D,s2,0,Computer Vision,t,No CV Result,No CV Result,No CV Result,1,
1,D,s3,1,Computer Vision,t,,,Blank,,
1,D,s4,0,,t,Meles,meles,Badger,1,Unknown
"""


@pytest.mark.parametrize("name", ["images.csv", "sequences.csv"])
def test_a_sequence_project_says_in_its_second_table_who_identified_what(site, load, name):
    assert {source for _, source, _ in load(IMAGES, "images.csv").values()} == {"machine"}
    (site.folder / "sequences.csv").write_text(SEQUENCES)
    assert load({"images.csv": IMAGES, "sequences.csv": SEQUENCES}[name], name) == {
        "a.jpg": ("red fox", "ranger", "2"),
        "c.jpg": ("empty", "machine", None),
        "north/x.jpg": ("badger", "machine", "1"),
    }
    assert [(r.sex, r.identified_by) for r in site.records() if r.sex] == [("female", "Ranger 1")]


def test_roll_ups_are_kept_but_neither_learned_nor_counted_beside_a_species(site, load):
    taxa = {
        "a.jpg": "mammalia;;;;;mammal",
        "b.jpg": "mammalia;cetartiodactyla;cervidae;;;cervidae family",
        "c.jpg": "mammalia;cetartiodactyla;cervidae;cervus;elaphus;red deer",
        "north/x.jpg": "aves;;;;;bird",
        "south/x.jpg": ";;;;;blank",
    }
    scores = {"c.jpg": 0.7}
    rows = [
        {"filepath": f, "prediction": f"id;{t}", "prediction_score": scores.get(f, 0.99)}
        for f, t in taxa.items()
    ]
    assert load({"predictions": rows})["b.jpg"] == ("cervidae family", "machine", None)
    assert site.loaded().classifier.species == ["empty", "red deer"]
    assert site.store.labels.species_counts().keys() == {"empty", "red deer"}
    assert [row["Species"] for row in table(site.exported("camtrapr"))] == ["red deer", "bird"]
    site.label("north/x.jpg", "bird")
    assert "bird" in site.loaded().classifier.species


def test_megadetectors_repeats_its_own_threshold_and_blank_boxes(load):
    def box(conf, category=None):
        classes = [[category, 0.9]] if category else []
        return {
            "category": "1",
            "conf": conf,
            "bbox": [0, 0, 0.5, abs(conf)],
            "classifications": classes,
        }

    images = {
        "a.jpg": [box(-0.8)],
        "b.jpg": [box(0.9, "0"), box(0.85, "1"), box(0.5, "0")],
        "c.jpg": [box(0.3)],
        "north/x.jpg": [box(0.9, "1")],
    }
    assert load(
        {
            "info": {"detector_metadata": {"typical_detection_threshold": 0.8}},
            "detection_categories": {"1": "animal"},
            "classification_categories": {"0": "deer", "1": "blank"},
            "images": [{"file": file, "detections": boxes} for file, boxes in images.items()],
        }
    ) == {
        **dict.fromkeys(("a.jpg", "c.jpg", "north/x.jpg"), ("empty", "machine", None)),
        "b.jpg": ("deer", "machine", "1"),
    }


def test_camtraprs_directory_tells_namesakes_apart(load):
    rows = "A,fox,C:/survey/north,x.jpg\nB,deer,C:\\survey\\south,x.jpg"
    labels = load(f"Station,Species,Directory,FileName\n{rows}")
    assert {file: said[0] for file, said in labels.items()} == {
        "north/x.jpg": "fox",
        "south/x.jpg": "deer",
    }


def package(site, media, version="1.0.1"):
    rows = [
        (n, name, f"2025-01-01T00:00:{second:02}+02:00") for n, (name, second) in enumerate(media)
    ]
    (site.folder / "media.csv").write_text(
        "mediaID,deploymentID,timestamp,filePath,fileName\n"
        + "\n".join(f"{n},D,{time},https://example.org/{n},{name}" for n, name, time in rows)
    )
    (site.folder / "observations.csv").write_text(
        "deploymentID,mediaID,eventStart,eventEnd,observationLevel,observationType,scientificName\n"
        + "\n".join(f"D,{n},{time},{time},media,animal,Taxon {n}" for n, _, time in rows)
    )
    return {
        "profile": f"https://raw.githubusercontent.com/tdwg/camtrap-dp/{version}/camtrap-dp-profile.json",
        "resources": [{"name": name, "path": f"{name}.csv"} for name in ("media", "observations")],
    }


def test_agoutis_names_find_the_cameras_files_of_the_same_time_now_or_later(site, load):
    media = [("X.JPG", 4), ("a.jpg", 50), ("late.jpg", 9)]
    labels = load(package(site, [(f"20250801101500-{name}", at) for name, at in media]), "in.json")
    assert labels == {"south/x.jpg": ("taxon 0", "machine", None)}
    site.put("north/late.jpg", picture("another", 8))
    site.put("late.jpg", picture("late", 9))
    site.put("20250801101500-a.jpg", picture("download", 51))
    site.ingest()
    assert apply_waiting(site.store) == 2
    assert [site.labels()[name] for name in ("late.jpg", "north/late.jpg")] == ["taxon 2", None]


def test_a_draft_of_camtrap_dp_is_refused_by_its_version(site, load):
    with pytest.raises(Refusal, match=r"is Camtrap DP 0\.1\.6"):
        load(package(site, [], "0.1.6"), "in.json")


@pytest.mark.parametrize("labels", ["", "a.jpg,fox,2,male\nb.jpg,deer,,\nb.jpg,fox,1,"])
def test_timelapse_keeps_all_its_own_work_when_it_reads_our_export(site, load, labels):
    load(f"file,species,count,sex\n{labels}")
    fields = "DateTime", "Species", "Count", "Sex", "Comment", "Confidence", "Prediction"
    typed = dict.fromkeys(fields, "typed")
    rows = table(site.exported("timelapse"))
    assert len(rows) == 5
    for row in rows:  # it takes every cell, empty or not
        assert typed.items() <= (typed | row).items()


def test_a_timelapse_project_shows_our_answers_and_gives_back_only_what_was_typed(site, load):
    load("file,species,count,sex\na.jpg,fox,2,male")
    rows = table(site.exported("timelapse"))
    said = [rows[0][f"Agoe{name}"] for name in ("Species", "Source", "Count", "Tags")]
    assert said == ["fox", "ranger", "2", "sex=male"]
    rows[0]["Species"], rows[1]["Species"] = "", '"hare,owl"'
    text = "\n".join(map(",".join, [rows[0], *(row.values() for row in rows[:2])]))
    assert load(text) == {"a.jpg": ("fox", "ranger", "2"), "b.jpg": ("hare; owl", "ranger", None)}
    assert site.store.labels.tag_names() == ["sex"]


COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}],
    "categories": [{"id": 1, "name": "fox"}],
    "annotations": [{"image_id": 1, "category_id": 1}],
}


@pytest.mark.parametrize(
    ("content", "sources"),
    [
        (COCO, ["machine", "ranger"]),
        ("file,species,score\nb.jpg,owl,1\na.jpg,fox,0.93", ["machine", "ranger"]),
        ("file,species,conf\na.jpg,fox,9E-01", ["machine", "ranger"]),
        ("file,species,label_source\na.jpg,fox,classifier", ["machine", "ranger"]),
        ("filename,is_blank,common_name,identified_by\na.jpg,0,Fox,", ["machine", "ranger"]),
        ("file,species,label_source\na.jpg,fox,machine", ["machine", "machine"]),
        ("file,species,confidence\na.jpg,fox,high", ["ranger", "ranger"]),
        ("file,prediction,score,species\na.jpg,owl,0.9,fox", ["ranger", "ranger"]),
    ],
)
def test_a_label_of_unknown_origin_is_a_machines_until_it_is_vouched_for(load, content, sources):
    assert [load(content, vouch=vouch)["a.jpg"][1] for vouch in (False, True)] == sources


def test_a_column_of_predictions_is_no_rangers_word(site):
    (site.folder / "in.csv").write_text("filename,prediction\na.jpg,badger")
    (row,) = read_labels(site.folder / "in.csv", SheetOptions(species_column="prediction")).rows
    assert row.machine


def test_a_data_sets_machine_labels_stay_a_machines(site):
    for number, name in enumerate(("a.jpg", "b.jpg")):
        site.put(name, picture(number))
    site.put("labels.csv", b"file,label,label_source\na.jpg,fox,machine\nb.jpg,owl,ranger")
    add_dataset(site.store, Ingester(site.station), read_dataset(site.inbox))
    assert [record.label_source for record in site.records()] == ["machine", "ranger"]


def test_a_rangers_own_sheet_with_sequences_is_still_a_rangers(load):
    assert load("file,deployment_id,sequence_id,common_name\na.jpg,D,1,fox") == {
        "a.jpg": ("fox", "ranger", None)
    }
