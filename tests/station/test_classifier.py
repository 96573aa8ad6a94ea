import numpy as np
import pytest

from edge_agoe.online.ridge import fit_ridge
from edge_agoe.station.classifier import Classifier, rescore_unless_watched
from edge_agoe.station.labelling import undo
from edge_agoe.station.memory import classes, replay_memory
from tests.site import picture


def predictions(site):
    rescore_unless_watched(site.station)
    return [(record.prediction, record.confidence) for record in site.records()]


def test_a_label_reaches_predictions_and_the_first_one_is_kept(site):
    for name, seed in (("a", 1), ("b", 2)):
        site.put(f"{name}.jpg", picture(seed))
        site.put(f"{name}2.png", picture(seed, format="PNG"))
    site.ingest()
    site.label("a.jpg", "fox")
    assert predictions(site) == [("fox", None)] * 4
    site.label("b.jpg", "deer")
    assert [species for species, _ in predictions(site)] == ["fox", "fox", "deer", "deer"]
    assert {record.first_prediction for record in site.records()} == {"unknown"}
    assert site.store.scores.accuracy() == (0, 0)


def test_undoing_wrong_labels_restores_every_prediction(site):
    rows = site.teach(1, 8)
    before = predictions(site)
    site.label_rows([(file, "yeti") for file, species in rows if species == rows[0][1]])
    assert predictions(site)[0][0] == "yeti"
    undo(site.store)
    assert predictions(site) == before


def test_accuracy_is_the_first_prediction_against_the_later_label(site):
    site.teach(1, 8)
    site.put_scenes(9, 9)
    site.ingest()
    right, wrong = site.records()[-2:]
    site.label_rows([(right.file, right.prediction), (wrong.file, "yeti")])
    rescore_unless_watched(site.station)
    assert site.store.scores.accuracy() == (1, 2)


def test_images_are_learned_from_after_their_card_has_left(site):
    rows = site.put_scenes(1, 8)
    site.ingest()
    for path in site.inbox.iterdir():
        path.unlink()
    site.label_rows(rows)
    assert [species for species, _ in predictions(site)] == [species for _, species in rows]


def test_a_full_memory_is_reweighted_to_the_sites_prior(make_site):
    site = make_site(memory_size=32)
    names = [site.put(f"{number:02}.jpg", picture(number)).name for number in range(64)]
    site.ingest()
    site.label_rows(zip(names, ["empty"] * 48 + ["fox"] * 16, strict=True))
    classifier, memory = Classifier(site.station), replay_memory(site.station)
    embeddings = classifier.embedder.of([example.image for example in memory])
    balanced = fit_ridge(embeddings, classes(memory)[1], 2)
    shift = classifier.head.linear.bias - balanced.bias
    assert np.exp(shift) == pytest.approx([0.75 / 0.5, 0.25 / 0.5], abs=1e-4)
