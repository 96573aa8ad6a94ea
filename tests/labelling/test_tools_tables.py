"""Tables as other tools lay them out, and words in them that are no species."""

import gzip
import json
from datetime import datetime, timedelta, timezone

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_files import read_labels
from edge_agoe.labelling.matching import named_labels
from tests.site import picture, table

BOAR = (
    "0" * 8 + "-0000-0000-0000-" + "0" * 12 + ";mammalia;artiodactyla;suidae;sus;scrofa;wild boar"
)


@pytest.fixture
def read(tmp_path):
    def read(text, least=0.5):
        (path := tmp_path / "labels").write_text(
            text if isinstance(text, str) else json.dumps(text)
        )
        return [each.label for each in named_labels(read_labels(path).rows, path, least)]

    return read


def counted(labels):
    return [{name: each.counts.get(name) for name in each.species} for each in labels]


@pytest.mark.parametrize(
    ("word", "meaning"),
    [
        *((word, {"empty"}) for word in ("None", "No animal", "False_Trigger", "vide")),
        *((word, {"animal"}) for word in ("undefined", "spp.", "Unidentified animal")),
        *(
            (word, set())
            for word in ("Unknown unknown", "Knocked Down", "Setup/Pickup", "Unclassified")
        ),
        ("Unidentified", {"can't tell"}),
        ("Lepus spp.", {"lepus species"}),
        ("Black and white colobus", {"black and white colobus"}),
    ],
)
def test_a_word_that_is_no_species_does_not_become_one(read, word, meaning):
    assert read(f"file,species\na.jpg,{word}")[0].species == meaning


@pytest.mark.parametrize(
    "text",
    [
        "File,Species,Sighting Count\na.jpg,Kudu|Warthog,4|2",
        "file,species,quantity\na.jpg,\"['kudu', 'warthog']\",\"[4, 2]\"",
        "file,Species 1,Count 1,Species 2,Count 2,Species 3\na.jpg,kudu,4,warthog,2,",
        "file,species,count,species2,count2\na.jpg,kudu,4,warthog,2",
        "Absolute Path,Genus,Species,Species Common Name,Sighting Quantity\n"
        "/a.jpg,Tragelaphus,strepsiceros,Kudu,4\n/a.jpg,Phacochoerus,africanus,Warthog,2",
        "file,species,individualCount\na.jpg,kudu,4\na.jpg,blank,\na.jpg,warthog,2",
    ],
)
def test_two_species_keep_their_counts_however_they_are_laid_out(read, text):
    (label,) = read(text)
    assert (counted([label]), label.tags, label.machine) == ([{"kudu": 4, "warthog": 2}], {}, False)


def test_a_genus_and_an_epithet_are_one_species(read):
    rows = "Castor,canadensis", "Lontra,canadensis", "Lepus,sp.", "Unknown,unknown"
    labels = read("file,genus,species\n" + "\n".join(f"{n}.jpg,{r}" for n, r in enumerate(rows)))
    names = ["castor canadensis"], ["lontra canadensis"], ["lepus species"], []
    assert [list(each.species) for each in labels] == [*names]


@pytest.mark.parametrize(
    "text",
    [
        "filename,predictionbase,scorebase,prediction,score\na.jpg,fox,0.2,fox,0.9\nb.jpg,fox,1,fox,0.4",
        'file,species,det_conf,species_confidence\na.jpg,fox,0.3,"0,9"\nb.jpg,fox,0.99,"0,4"',
        "fileName,guess1,confidence1\na.jpg,fox,0.9\nb.jpg,fox,0.4",
        "file,predicted_class,Probability (%)\na.jpg,fox,90\nb.jpg,fox,40",
        "filename,is_blank,common_name,identified_by,cv_confidence\n"
        "a.jpg,0,Fox,Computer vision,0.9\nb.jpg,0,Fox,Computer vision,0.4",
    ],
)
def test_a_machines_answers_stay_its_own_and_have_their_scores(read, text):
    sure, unsure = read(text)
    assert (sure.species, sure.machine, sure.confidence, sure.tags) == ({"fox"}, True, 0.9, {})
    assert not unsure.species


def test_no_flag_makes_deepfaunes_answers_a_rangers(site):
    site.ingest([site.put("a.jpg", picture(1))])
    site.label("a.jpg", "stoat")
    (path := site.folder / "results.csv").write_text(
        "filename,predictionbase,scorebase,prediction,score\na.jpg,fox,1,fox,1"
    )
    site.run("label", "--from", path, "--species-column", "prediction", "--vouch")
    assert site.labels() == {"a.jpg": "stoat"}


def test_each_part_of_a_speciesnet_run_gives_what_it_has(read):
    boxes = [
        {"category": "1", "conf": conf, "bbox": [conf / 2, 0, 0.2, 0.2]}
        for conf in (0.9, 0.6, 0.02)
    ]
    classes = {"classifications": {"classes": [BOAR], "scores": [0.9]}}
    runs = classes, {"detections": boxes}, {"detections": []}, {"failures": ["DETECTOR"]}
    runs += ({"prediction": BOAR, "prediction_score": 0.9, "detections": boxes},)
    labels = read({"predictions": [{"filepath": f"{n}.jpg"} | each for n, each in enumerate(runs)]})
    assert counted(labels) == [
        {"wild boar": None},
        {"animal": 2},
        {"empty": None},
        {},
        {"wild boar": 2},
    ]
    assert len(labels[-1].all_boxes) == 2
    assert read(f"file,prediction\na.jpg,{BOAR}")[0].species == {"wild boar"}
    with pytest.raises(Refusal, match="no result"):
        read({"predictions": [{"filepath": "a.jpg", "failures": ["CLASSIFIER"]}]})


def package(folder, zone, descriptor="datapackage.json", suffix=""):
    """A camera at +02:00 sees a fox at 10:00 on two days. The second is on its last second."""

    def at(day, hour):
        moment = datetime(2025, 1, day, hour, tzinfo=timezone(timedelta(hours=2)))
        return moment.astimezone(timezone(timedelta(hours=zone))).isoformat().replace("+00:00", "Z")

    seen = [f"d,{at(day, 10)},{at(day, 10)},event,animal,Vulpes vulpes,human" for day in (1, 6)]
    tables = {
        "deployments": [
            "deploymentID,locationName,latitude,longitude,deploymentStart,deploymentEnd",
            f"d,Oak,51,4,{at(1, 9)},{at(6, 10)}",
        ],
        "media": ["mediaID,deploymentID,timestamp,filePath"]
        + [f"m{day},d,{at(day, 10)},20260101000000-{day}.JPG" for day in (1, 6)],
        "observations": [
            "deploymentID,eventStart,eventEnd,observationLevel,observationType,scientificName,"
            "classificationMethod",
            *seen,
            f"d,{at(1, 9)},{at(1, 10)},event,blank,,human",
        ],
    }
    folder.mkdir()
    for name, lines in tables.items():
        data = "\n".join(lines).encode()
        (folder / f"{name}.csv{suffix}").write_bytes(gzip.compress(data) if suffix else data)
    resources = [{"name": name, "path": f"{name}.csv{suffix}"} for name in tables]
    (folder / descriptor).write_text(json.dumps({"resources": resources}))
    return folder


@pytest.mark.parametrize("saved", [(2,), (0, "metadata.json", ".gz"), (1,)])
def test_a_package_gives_the_same_survey_in_any_zone(site, saved):
    site.ingest([site.put(f"{day}.JPG", picture(day, 86400 * (day - 1) + 36000)) for day in (1, 6)])
    folder = package(site.folder / "package", *saved)
    site.run("deployments", "import", folder)
    site.label_from(folder)
    assert set(site.labels().values()) == {"vulpes vulpes"}
    own = site.deployments()["d"]
    assert (own.timezone, own.start, own.images) == ("+02:00", "2025-01-01T09:00:00", 2)
    (row,) = table(site.exported("detection-history", occasion_days=5))
    assert (row["o1"], row["o2"]) == ("1", "1")


def test_utc_is_not_taken_for_the_cameras_clock_before_its_cards_are_read(site):
    folder = package(site.folder / "package", 0)
    assert "--timezone" in site.run("deployments", "import", folder).stderr
    assert site.deployments()["d"].timezone is None
    site.run("deployments", "import", folder, "--timezone", "+02:00")
    assert site.deployments()["d"].end == "2025-01-06T10:00:00"
