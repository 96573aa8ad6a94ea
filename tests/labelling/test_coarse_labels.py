"""A machine's "animal" or "mammal" never hides a finer answer that agrees with it."""

import json

import pytest

from edge_agoe import open_station
from edge_agoe.labelling.changes import add_labels, rename_species, undo
from edge_agoe.predict.settle import settle_all
from edge_agoe.records.boxes import Box
from edge_agoe.store.labels import Label
from edge_agoe.store.queue import NOT_EMPTY
from edge_agoe.store.selection import Selection
from tests.site import picture, table

GUESSES = Selection(guesses=True)
BOXES = [0, 0, 0.99, 0.99], [0.01, 0.01, 0.99, 0.99]
FOX = "mammalia;carnivora;canidae;vulpes;vulpes;red fox"
DOGS, MAMMAL, BIRD = (
    "mammalia;carnivora;canidae;;;canidae family",
    "mammalia;;;;;mammal",
    "aves;;;;;bird",
)
BLANK, HUMAN = ";;;;;blank", "mammalia;primates;hominidae;homo;sapiens;walker"


def load(site, name, document):
    (site.folder / name).write_text(json.dumps(document))
    return site.label_from(site.folder / name)


def detect(site, files, categories="11"):
    boxes = [
        {"category": category, "conf": 0.6, "bbox": box}
        for category, box in zip(categories, BOXES, strict=True)
    ]
    images = [{"file": file, "detections": boxes} for file in files]
    names = {"1": "animal", "2": "person"}
    return load(site, "md.json", {"detection_categories": names, "images": images})


def classify(site, **taxa):
    rows = [
        {"filepath": f"{name}.jpg", "prediction": f"id;{taxon}", "prediction_score": 0.9}
        for name, taxon in taxa.items()
    ]
    return load(site, "net.json", {"predictions": rows})


def best(site, image):
    return [(each.species, each.source, each.count) for each in site.store.records.get(image).best]


@pytest.fixture
def taught(site):
    """The images from 25 on have only predictions: four red birds, then four that are empty."""
    rows = site.put_scenes(1, 6)
    site.ingest()
    site.label_rows([(file, name.replace("green bird", "empty")) for file, name in rows])
    site.put_scenes(7, 8)
    site.ingest()
    return site


@pytest.fixture
def one(site):
    site.put("a.jpg", picture(1))
    site.ingest()
    return site


def test_a_detectors_animal_takes_the_predicted_species_in_every_reader(taught):
    files = [f"{number:03}.jpg" for number in range(24, 32)]
    detect(taught, files)
    settle_all(taught.station)
    record = taught.store.records.get(25)
    assert best(taught, 25) == [("red bird", "prediction", 2)]
    assert record.best[0].boxes == tuple(Box(*box, 0.6) for box in BOXES)
    assert best(taught, 29) == [("animal", "machine", 2)]  # the station calls it empty

    (given,) = taught.store.records.select(Selection(images=[25]), refine=False)
    assert [label.species for label in given.labels] == ["animal"]

    def chosen(*species, **filters):
        selection = Selection(species, images=range(25, 33), guesses=True, **filters)
        return [each.image for each in taught.store.records.select(selection)]

    assert chosen("red bird") == chosen(min_confidence=0.61) == [25, 26, 27, 28]
    assert chosen("animal") == chosen(max_confidence=0.61) == [29, 30, 31, 32]
    unsure = table(taught.exported("csv"))[24]
    assert (unsure["label"], unsure["best_guess"]) == ("animal", "red bird")
    rows = table(taught.exported("csv", GUESSES))[24:]
    assert [row["label"] or row["prediction"] for row in rows] == ["red bird"] * 4 + ["animal"] * 4
    assert taught.views().browse(Selection(["red bird"]), None)["events"][0]["event"] == 7
    exported = json.loads(taught.exported("megadetector", GUESSES).read_text())
    assert all("classifications" in box for box in exported["images"][24]["detections"])
    assert len(json.loads(taught.exported("coco").read_text())["images"][24]["detections"]) == 2
    with open_station(taught.state) as station:
        said = [
            (r.species, r.count) for r in station.records(best_guess=True) if r.file in files[:4]
        ]
    assert said == [("red bird", 2)] * 4


def test_a_person_beside_the_animal_stays(taught):
    detect(taught, ["024.jpg"], "12")
    assert best(taught, 25) == [("red bird", "prediction", 1), ("human", "prediction", 1)]
    assert [each.image for each in taught.store.records.select(Selection(["human"]))] == [25]


def test_the_not_empty_mark_gives_way_and_a_rangers_animal_does_not(taught):
    mark = Label(frozenset(["animal"]), machine=True, model=NOT_EMPTY)
    add_labels(taught.store, {25: mark, 26: Label(frozenset(["animal"])), 29: mark}, "test")
    assert [best(taught, image)[0][:2] for image in (25, 26, 29)] == [
        ("red bird", "prediction"),
        ("animal", "ranger"),
        ("animal", "machine"),
    ]


def test_a_group_stands_against_a_predicted_species_that_is_known_to_be_outside_it(taught):
    classify(taught, **{"024": MAMMAL, "025": BIRD})
    assert best(taught, 25) == best(taught, 26) == [("red bird", "prediction", None)]
    classify(taught, other="aves;passeriformes;cardinalidae;cardinalis;cardinalis;red bird")
    assert [best(taught, image)[0][0] for image in (25, 26)] == ["mammal", "red bird"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_classifiers_species_has_the_detectors_boxes_in_either_order(one, order):
    steps = [lambda: classify(one, a=FOX), lambda: detect(one, ["a.jpg"])][::order]
    classified, _ = [step().change for step in steps][::order]
    label = one.store.labels.current(1)
    assert (label.species, label.counts, label.confidence) == ({"red fox"}, {"red fox": 2}, 0.9)
    assert len(label.boxes["red fox"]) == 2
    assert steps[1]().change is None
    rename_species(one.store, "red fox", "fox")
    assert best(one, 1) == [("fox", "machine", 2)]
    undo(one.store, classified)
    assert best(one, 1) == [("animal", "machine", 2)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_classifier_that_names_the_animal_leaves_the_detectors_person(one, order):
    for step in [lambda: classify(one, a=FOX), lambda: detect(one, ["a.jpg"], "12")][::order]:
        step()
    assert best(one, 1) == [("human", "machine", 1), ("red fox", "machine", 1)]


@pytest.mark.parametrize(
    ("earlier", "later", "shown"),
    [
        (FOX, DOGS, "red fox"),
        (DOGS, MAMMAL, "canidae family"),
        (MAMMAL, DOGS, "canidae family"),
        (MAMMAL, ";;;;;animal", "mammal"),
        (FOX, BIRD, "bird"),
        (BLANK, MAMMAL, "mammal"),
        (HUMAN, ";;;;;animal", "animal"),
        (FOX, BLANK, "empty"),
    ],
)
def test_a_later_machine_label_stands_unless_an_earlier_one_lies_within_it(
    one, earlier, later, shown
):
    classify(one, a=earlier)
    classify(one, a=later)
    assert one.labels() == {"a.jpg": shown}
