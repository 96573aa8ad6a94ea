import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageChops

from edge_agoe.alerts.rules import Rule, add_rule, apply_rule
from edge_agoe.labelling.changes import add_labels
from edge_agoe.learn.samples import training_set
from edge_agoe.learn.trainer import Trainer
from edge_agoe.models.classifier import Classifier
from edge_agoe.models.onnx_detector import OnnxDetector
from edge_agoe.predict import originals
from edge_agoe.predict.originals import crop_of
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.records.boxes import Box
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import Selection
from edge_agoe.vision.thumbnails import is_night, thumbnail_file
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, said, scene, see, teach
from tests.teachers import teacher_file

LATER = 10**6


def test_the_first_day_has_animals_empties_people_and_counts(detecting):
    two = ("red", LEFT), ("red", RIGHT)
    see(detecting, (0,), (100, ("red", LEFT)), (200, *two), (300, (PERSON, LEFT)))
    rows = detecting.records()
    assert [(row.prediction, row.detections) for row in rows] == [
        *[("empty", 0), ("animal", 1), ("animal", 2), ("human", 1)]
    ]
    assert all(0.5 < row.confidence < 1 for row in rows)
    detecting.label_rows([(row.file, "fox") for row in rows])
    assert detecting.store.predictions.accuracy() == (0, 0), "no species was predicted"


@pytest.mark.parametrize(
    ("name", "other"), [("bobcat", ""), ("bobcat", "empty"), ("human", "empty")]
)
def test_one_known_species_is_not_the_answer_to_everything(detecting, name, other):
    known, nothing = see(detecting, (0, ("red", LEFT)), (100,))
    detecting.label_rows([(known.file, name), (nothing.file, other)])
    assert said(see(detecting, (200, ("yellow", RIGHT)), (300,))) == ["animal", "empty"]


def test_with_no_empty_label_the_detector_still_says_what_is_empty(detecting):
    rows = see(detecting, *[(100 * n, (("red", "yellow")[n % 2], LEFT)) for n in range(8)])
    detecting.label_rows([(r.file, ("fox", "lion")[n % 2]) for n, r in enumerate(rows)])
    assert said(see(detecting, (LATER,), (LATER + 100, ("red", LEFT)))) == ["empty", "fox"]


def test_two_species_in_one_frame_are_predicted_found_and_alerted(detecting):
    teach(detecting)
    (record,) = see(detecting, (LATER, ("red", LEFT), ("yellow", RIGHT)))
    places = {each.species: [box.x > 0.5 for box in each.boxes] for each in record.best}
    assert places == {"red deer": [False], "yellow deer": [True]}
    second, store = record.also_predicted[0].species, detecting.store
    assert record.image in store.records.newest_images(Selection([second], guesses=True), None, 1)
    rule = add_rule(store, detecting.state, Rule("json://host", [second], 0.5, 0, False))
    with store.transaction():
        apply_rule(store, rule, [record.image], frozenset(), "waiting")
    assert [alert.species for alert in store.alerts.waiting(rule.id)] == [second]


def test_two_species_are_learned_from_frames_that_only_ever_show_both(detecting):
    labels = {}
    for number in range(8):
        red, yellow = (LEFT, RIGHT)[:: 1 if number % 2 else -1]
        (record,) = see(detecting, (100 * number, ("red", red), ("yellow", yellow)))
        boxes = {"fox": (Box(*red),), "lion": (Box(*yellow),)}
        labels[record.image] = Label(frozenset(boxes), boxes=boxes)
    add_labels(detecting.store, labels, "test")
    alone = (LATER, ("red", LEFT)), (LATER + 100, ("yellow", LEFT))
    assert said(see(detecting, *alone)) == ["fox", "lion"]


def test_a_person_beside_an_animal_is_hidden(make_site):
    site = make_site(people="hide")
    site.use_detector(detector_file())
    both, alone = see(site, (0, ("red", LEFT), (PERSON, RIGHT)), (100, ("red", LEFT)))
    assert [site.station.people.is_visible(each.image) for each in (both, alone)] == [False, True]


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_crop_is_cut_from_the_original_at_ingest_and_outlives_the_card(detecting, orientation):
    small = 0.7, 0.5, 0.06, 0.08
    detecting.put("a.jpg", scene(0, ("red", small), size=(3072, 2304), orientation=orientation))
    detecting.ingest()
    shutil.rmtree(detecting.inbox)
    (box,) = detecting.store.records.get(1).prediction.boxes
    crop = Image.open(io.BytesIO(crop_of(detecting.store, 1, box)))
    assert min(crop.size) >= 180, "the small copy has 25 pixels of it"
    red, green, _ = np.asarray(crop).mean(axis=(0, 1))
    assert red > 1.5 * green


def test_crops_are_evicted_with_their_copy_and_the_boxes_and_embeddings_stay(detecting):
    (record,) = see(detecting, (0, ("red", LEFT)))
    store, (box,) = detecting.store, record.prediction.boxes
    assert store.embeddings.get(record.model, 1, box) is not None
    with store.transaction():
        store.copies.evict(1)
    assert store.crops.of(1, box) is None
    assert store.embeddings.get(record.model, 1, box) is not None
    settle_all(detecting.station)
    assert store.records.get(1).prediction.boxes == (box,)


def test_a_detector_that_fails_on_a_frame_costs_only_its_boxes(detecting, monkeypatch, caplog):
    teach(detecting)
    real, calls = OnnxDetector.detect, []

    def fail_once(detector, jpeg):
        calls.append(jpeg)
        return real(detector, jpeg) if len(calls) > 1 else 1 / 0

    monkeypatch.setattr(OnnxDetector, "detect", fail_once)
    (failed,), (whole,) = (see(detecting, (LATER + at, ("red", LEFT))) for at in (0, 100))
    assert said([failed, whole]) == ["red deer"] * 2
    assert (len(failed.prediction.boxes), len(whole.prediction.boxes)) == (0, 1)
    assert "failed on a frame" in caplog.text


def test_rounds_learn_from_the_crops_that_the_head_reads(detecting):
    teach(detecting)
    samples = training_set(detecting.store, detecting.memory(), ()).samples
    assert {sample.species for sample in samples} == {"red deer", "yellow deer"}
    frozen = detecting.store.models.frozen().id
    assert all(detecting.store.embeddings.get(frozen, e.image, e.box) is not None for e in samples)
    assert not any(each.box.is_whole for each in samples)
    Trainer(detecting.station).catch_up(judge_now=True)
    with detecting.store.transaction():
        detecting.store.models.decide("promoted", detecting.store.models.in_shadow().id, "A test.")
    assert said(see(detecting, (LATER, ("yellow", RIGHT)))) == ["yellow deer"]


def test_the_classifier_finds_boxes_with_no_database(detecting):
    teach(detecting)
    classifier, detector = detecting.loaded().classifier, OnnxDetector(detector_file())
    images = [scene(0, ("yellow", LEFT)), scene(1)]
    for each, name in ((classifier, "yellow deer"), (Classifier(classifier.encoder), "animal")):
        found = each.predict(images, detector, burst=True)
        assert [(p.species, len(p.observations)) for p in found] == [(name, 1), ("empty", 0)]


def test_novelty_is_judged_on_the_crop_and_not_on_the_scenery(detecting):
    teach(detecting, events=8)
    small, litter = (0.1, 0.1, 0.15, 0.2), ("white", (0.55, 0, 0.45, 1))
    frames = [("lime", small)], [("red", LEFT, 7), litter], [("red", LEFT, 7)], [litter]
    records = see(detecting, *((LATER + 1000 * n, *things) for n, things in enumerate(frames)))
    assert [record.novel for record in records[1:]] == [False] * 3
    detecting.use_teacher(teacher_file())
    detecting.look()
    assert detecting.store.records.get(records[0].image).novel, "the teacher can tell its colour"


def test_the_small_animals_of_a_frame_are_cut_from_one_decode(site, monkeypatch):
    site.ingest(
        [site.put("herd.jpg", scene(0, ("red", LEFT), ("yellow", RIGHT), size=(2048, 1536)))]
    )
    sides, upright = [], originals.upright
    monkeypatch.setattr(
        originals, "upright", lambda *given: sides.append(given[1]) or upright(*given)
    )
    crops = originals.crops_of(site.store, 1, [Box(*LEFT), Box(0.7, 0.4, 0.12, 0.12)])
    assert [Image.open(io.BytesIO(each)).size for each in crops] == [(224, 224)] * 2
    assert sides == [1864]


def test_a_labels_box_of_a_person_is_not_given_a_species(detecting):
    teach(detecting)
    (record,) = see(detecting, (LATER, ("red", LEFT)))
    label = Label(frozenset(["human"]), machine=True, boxes={"human": (Box(*LEFT),)})
    add_labels(detecting.store, {record.image: label}, "a test")
    assert Settler(detecting.station).answers([record.image])[0].species == "human"


def night_frame(seconds, colour="red", tint=(0, 0, 0)):
    """The weak detector boxes its animal. A tint makes the scene a day's."""
    with Image.open(io.BytesIO(scene(seconds, (colour, LEFT)))) as image:
        tinted = ImageChops.add(image, Image.new("RGB", image.size, tint))
        tinted.save(file := io.BytesIO(), "JPEG", exif=image.getexif())
    return file.getvalue()


@pytest.mark.parametrize(("tint", "answer"), [((0, 0, 0), "animal"), ((0, 25, 0), "empty")])
def test_a_lone_frame_with_a_weak_box_is_empty_only_by_day(site, tint, answer):
    site.use_detector(detector_file(score=0.03))
    site.ingest([site.put("a.jpg", data := night_frame(0, tint=tint))])
    settle_all(site.station)
    assert said(site.store.records.select()) == [answer]
    assert is_night(thumbnail_file(data)) == is_night(data) == (answer == "animal")


def test_corrected_misses_move_the_threshold_until_a_frame_is_labelled_empty(site):
    site.use_detector(detector_file(score=0.1))
    paths = [site.put(f"{n}.jpg", night_frame(10**6 * n, tint=(0, 25, 0))) for n in range(8)]
    site.ingest(paths)
    assert set(said(site.store.records.select())) == {"empty"}
    site.label_rows([(path.name, "fox") for path in paths[:5]])
    settle_all(site.station)
    assert set(said(site.store.records.select())) == {"animal"}
    site.label_rows([(paths[5].name, "empty")])
    assert site.loaded().classifier.misses == 0
