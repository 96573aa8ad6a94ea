import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import rename_species, undo
from edge_agoe.models.image_text_files import read_image_text, with_vectors
from edge_agoe.online.zero_shot import as_sketch, soft_answers
from edge_agoe.predict import zero_shot
from edge_agoe.predict.settle import settle_all
from edge_agoe.setup.choices import export_models
from tests.detectors import LEFT, RIGHT, detector_file, said, see
from tests.teachers import image_text_file, teacher_file

COLOURS = "red", "yellow", "green", None
NAMES = ["red deer", "yellow deer", "green deer", "empty"]


def visit(site, first, last, colours=COLOURS):
    """Events of two frames, whose colours take turns."""
    records = []
    for number in range(first, last):
        colour, places = colours[number % len(colours)], (LEFT, RIGHT)[:: (-1) ** (number // 4)]
        frames = [
            (3600 * number + n, *[(colour, at)] * bool(colour)) for n, at in enumerate(places)
        ]
        records += see(site, *frames)
    return records


def answers(site):
    site.look()
    settle_all(site.station)
    return [record.prediction.best_guess for record in site.store.records.select()]


def twice(names):
    return [name for name in names for _ in range(2)]


@pytest.fixture
def listed(site):
    site.use_detector(detector_file())
    site.use_teacher(teacher_file(), image_text=image_text_file())
    return site


@pytest.mark.parametrize("teacher", ["none", teacher_file()], ids=["alone", "with a teacher"])
def test_a_list_names_species_with_no_label_and_then_at_arrival(site, teacher):
    site.use_detector(detector_file())
    site.use_teacher(teacher, image_text=image_text_file())
    assert set(said(visit(site, 0, 12))) == {"animal", "empty"}
    assert answers(site) == twice(NAMES * 3)
    assert said(visit(site, 12, 16)) == twice(NAMES)
    assert site.store.labels.count_images() == 0


def test_an_export_waits_for_the_names(listed):
    visit(listed, 0, 8)
    assert [row["best_guess"] for row in listed.export()] == twice(NAMES * 2)


def test_one_label_leaves_the_other_names_and_labels_overrule_a_name(listed):
    records = visit(listed, 0, 24)
    listed.label_rows([(records[0].file, "red deer")])
    assert answers(listed) == twice(NAMES * 6)
    greens = [each.file for each in records[4::8] + records[5::8]]
    listed.label_rows([(file, "frog") for file in greens])
    visit(listed, 24, 28)
    assert answers(listed)[-8:] == twice(["red deer", "yellow deer", "frog", "empty"])


def test_the_names_follow_a_rename_and_its_undoing(listed):
    visit(listed, 0, 8)
    answers(listed)
    rename_species(listed.store, "red deer", "elk")
    assert set(answers(listed)) == {"elk", *NAMES[1:]}
    undo(listed.store)
    assert set(answers(listed)) == set(NAMES)


def test_the_sample_is_bounded_and_does_not_depend_on_arrival(make_site, monkeypatch):
    monkeypatch.setattr(zero_shot, "SAMPLE_EVENTS", 9)
    results = []
    for order in [(0, 8), (8, 16)], [(8, 16), (0, 8)]:
        site = make_site()
        site.use_detector(detector_file())
        site.use_teacher(teacher_file(), image_text=image_text_file())
        for span in order:
            visit(site, *span)
            answers(site)
        assert len(zero_shot.sample_of(site.store)) == 9
        results.append({r.file: r.prediction.confidence for r in site.store.records.select()})
    assert results[0] == pytest.approx(results[1], abs=1e-4)


def test_an_exported_file_gives_another_station_the_list(listed, tmp_path):
    with listed.store.transaction():
        listed.store.zero_shot.put_vectors({"pink deer": bytes(8)})
    path = export_models(listed.store, listed.files.models, tmp_path)["--image-text"]
    assert read_image_text(path)[1] == listed.store.zero_shot.vectors()


@pytest.mark.parametrize("vectors", [None, {"fox": bytes(6)}, {"fox": b"\xff" * 8}, {"": bytes(8)}])
def test_a_file_without_whole_vectors_is_refused(site, vectors):
    onnx = with_vectors(teacher_file(), vectors) if vectors else teacher_file()
    with pytest.raises(Refusal, match=r"cannot be the image-text model\. It has no names"):
        site.use_teacher(image_text=onnx)


@pytest.mark.slow
def test_offline_a_list_is_kept_and_status_says_what_lacks_until_it_is_declined(site):
    site.use_detector(detector_file())
    (path := site.folder / "list.txt").write_text("Red fox (Vulpes vulpes)\nRoe deer\nperson\n")
    assert "goes on without an image-text model" in site.run("species", "import", path).stderr
    assert site.store.zero_shot.missing() == ["red fox", "roe deer"]
    assert any("--image-text default" in each for each in site.status()["warnings"])
    site.run("init", "--image-text", "none")
    assert not any("image-text" in each for each in site.status()["warnings"])


@given(st.integers(0, 2**32), st.integers(2, 150), st.integers(0, 1000))
def test_the_prior_keeps_its_likeliest_names_and_fades_with_labels(seed, count, events):
    random = np.random.default_rng(seed)
    similarities = random.normal(0, 0.03, (20, count))
    similarities[0, -1] = 1
    soft, names = soft_answers(similarities, [str(number) for number in range(count)])
    assert (len(names), names[soft[0].argmax()]) == (min(count, 100), str(count - 1))
    assert (soft.sum(axis=1) < 1 + 1e-6).all()
    features = random.normal(size=(20, 4))
    fewer, more = (as_sketch(features, soft, names, each) for each in (events, events + 1))
    assert 0 < np.linalg.norm(more.equations.design) < np.linalg.norm(fewer.equations.design)
    assert min(more.counts.values()) >= 1


@pytest.mark.slow
def test_the_real_model_names_animals_from_a_plain_list(data, real_detector, hub_environment, site):
    shown = {
        "ocelot": "ocelot",
        "american_black_bear": "black bear",
        "african_elephants": "elephant",
    }
    for name in shown:
        site.put(f"{name}/{name}.jpg", (data / "cameras" / f"{name}.jpg").read_bytes())
    (path := site.folder / "list.txt").write_text("\n".join([*shown.values(), "zebra", "tapir"]))
    environment = hub_environment | {"EDGE_AGOE_MANIFESTS": os.environ["EDGE_AGOE_MANIFESTS"]}
    site.run("init", "--detector", real_detector, "--species", path, env=environment)
    site.run("watch", site.inbox, "--once")
    rows = site.export()
    assert {row["file"].partition("/")[0]: row["best_guess"] for row in rows} == shown
    assert {row["prediction"] for row in rows} == {"animal"}  # no label has checked a name yet
    assert "siglip2" in site.status()["image_text"]
