import io

import pytest
from PIL import Image, ImageStat

from edge_agoe.labelling.changes import rename_species, undo
from edge_agoe.predict.originals import crop_for_teacher
from edge_agoe.records.boxes import Box
from tests.detectors import detector_file, scene, see
from tests.labelling.test_machine_labels import tell
from tests.teachers import teacher_file

NAMES = "cardinal\nparrot\n\nid;aves;passeriformes;fringillidae;serinus;canaria;canary\n"


@pytest.fixture
def named(site):
    (site.folder / "names.txt").write_text(NAMES)
    site.use_teacher(teacher_file(), site.folder / "names.txt")
    return site


def given(site, rows, species):
    labels = site.labels()
    return {labels[file] for file, truth in rows if truth == species} - {None}


@pytest.mark.parametrize("layout", [{}, {"softmax": True, "channels_last": True}])
def test_a_classifier_labels_what_it_is_sure_of_and_is_recorded(site, layout):
    (site.folder / "teacher.labels.txt").write_text(NAMES)
    site.use_teacher(teacher_file(**layout))
    rows = site.put_scenes(13, 20)
    site.ingest()
    site.look()
    assert [given(site, rows, f"{each} bird") for each in ("red", "blue", "yellow")] == [
        {"cardinal"},
        set(),
        {"canary"},
    ]
    sources = {(record.label_source, record.label_model) for record in site.records()}
    assert sources == {("machine", "teacher.onnx"), (None, None)}
    assert site.store.metadata.scientific_names() == {"canary": "Serinus canaria"}
    assert site.loaded().classifier.species == ["canary", "cardinal", "parrot"]


def test_a_doubtful_classifier_labels_nothing(site):
    (site.folder / "teacher.txt").write_text(NAMES)
    site.use_teacher(teacher_file(sharpness=0.5))
    site.put_scenes(1, 3)
    site.ingest()
    assert (site.look(), site.store.labels.count_images()) == (12, 0)


def test_it_takes_the_rangers_word_and_gives_up_a_name_that_they_dispute(named):
    rows = named.teach(1, 6)
    named.label_rows([(file, "frog") for file, _ in rows[4:8]])  # one of the two green events
    later = named.put_scenes(7, 12)
    named.ingest()
    named.look()
    assert given(named, rows, "red bird") == given(named, later, "red bird") == {"red bird"}
    assert given(named, later, "green bird") == set()


def test_a_renamed_species_stays_renamed(named):
    named.put_scenes(1, 1)
    named.ingest()
    named.look()
    rename_species(named.store, "cardinal", "robin")
    later = named.put_scenes(4, 4)
    named.ingest()
    named.look()
    assert given(named, later, "red bird") == {"robin"}
    undo(named.store)
    assert given(named, later, "red bird") == {"cardinal"}


def test_a_name_that_was_changed_before_its_first_label_stays_changed(named):
    named.label_rows([("to come.jpg", "cardinal")])
    rename_species(named.store, "cardinal", "robin")
    rows = named.put_scenes(1, 1)
    named.ingest()
    named.look()
    assert given(named, rows, "red bird") == {"robin"}


def test_it_names_a_detectors_animal_and_leaves_another_classifiers_species(named):
    named.put_scenes(1, 1)
    named.ingest()
    tell(named, [("000.jpg", "animal"), ("001.jpg", "fox"), ("002.jpg", "blank")])
    named.look()
    assert list(named.labels().values()) == ["cardinal", "fox", "empty", "cardinal"]


def test_undo_takes_back_a_rangers_change_and_the_teachers_only_by_number(named):
    named.put_scenes(1, 2)
    named.ingest()
    named.label("004.jpg", "frog")
    named.look()
    undo(named.store)
    assert (named.labels()["000.jpg"], named.labels()["004.jpg"]) == ("cardinal", "parrot")
    undo(named.store, 2)
    named.put_scenes(4, 4)
    named.ingest()
    named.look()
    assert set(named.labels().values()) == {None}


@pytest.mark.parametrize(("sharpness", "label"), [(3, None), (40, "empty")])
def test_only_a_very_sure_blank_overrules_a_box(site, sharpness, label):
    site.use_detector(detector_file())
    (site.folder / "names.txt").write_text("blank\nparrot\njay\ncanary")
    site.use_teacher(teacher_file(sharpness), site.folder / "names.txt")
    see(site, (0, ("red", (0.1, 0.3, 0.3, 0.4))))
    site.look()
    assert site.records()[0].label == label


@pytest.mark.parametrize(("other", "label"), [("blank", "parrot"), ("cardinal", None)])
def test_a_classifier_that_knows_blanks_judges_a_frame_with_no_box(site, other, label):
    site.use_detector(detector_file(score=0.001))
    (site.folder / "names.txt").write_text(f"{other}\nparrot\njay\ncanary")
    site.use_teacher(teacher_file(), site.folder / "names.txt")
    see(site, (0, ("green", (0, 0, 1, 1))))
    site.look()
    assert site.records()[0].label == label


@pytest.mark.parametrize("card_has_left", [False, True])
def test_speciesnet_gets_the_exact_box_from_the_original(site, card_has_left):
    box = Box(0.4, 0.3, 0.1, 0.4)
    site.ingest([path := site.put("a.jpg", scene(0, ("red", box[:4]), size=(2400, 1800)))])
    if card_has_left:
        path.unlink()
    exact, square = (
        Image.open(io.BytesIO(crop_for_teacher(site.store, 1, box, 480, exact=each)))
        for each in (True, False)
    )
    assert (min(exact.size) >= 480) != card_has_left
    assert ImageStat.Stat(exact).mean[0] > 200 > 160 > ImageStat.Stat(square).mean[0]
