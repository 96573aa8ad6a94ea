import pytest

from edge_agoe.models.onnx_detector import OnnxDetector
from edge_agoe.models.onnx_teacher import OnnxTeacher
from edge_agoe.predict.second_look import SecondLook
from edge_agoe.predict.settle import Settler
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, scene, see, teach
from tests.teachers import one_class_detector, teacher_file


def burst(site, start, colours):
    places = LEFT, RIGHT
    shots = [(start + n, *[(each, places[n % 2])] * bool(each)) for n, each in enumerate(colours)]
    return [record.image for record in see(site, *shots)]


def runs_of(site, monkeypatch, model, method):
    second_look, calls, real = SecondLook(site.station), [], getattr(model, method)
    with monkeypatch.context() as patch:
        patch.setattr(model, method, lambda *given, **k: calls.append(1) or real(*given, **k))
        second_look.finish()
    return len(calls)


def species(site, images):
    return [each.species for each in Settler(site.station).answers(images)]


@pytest.fixture
def taught(make_site, poor):
    site = make_site(poor)
    site.use_detector(detector_file())
    site.use_teacher(teacher_file())
    teach(site, ("red", "yellow", "green"))
    site.look()
    return site


def test_the_teacher_sees_one_frame_in_ten_and_its_verdict_reaches_the_rest(taught, monkeypatch):
    images = burst(taught, 10**6, ["red"] * 8 + [None] * 2 + ["green"] * 10 + ["yellow"] * 3)
    alone = species(taught, images)
    assert runs_of(taught, monkeypatch, OnnxTeacher, "run") == 3 * 2  # a frame, and its crop
    truth = ["red deer"] * 8 + ["empty"] * 2 + ["green deer"] * 10 + ["yellow deer"] * 3
    assert species(taught, images) == truth != alone


def test_a_late_frame_with_a_better_box_becomes_the_key_frame(taught):
    empties = burst(taught, 10**6, [None] * 3)
    taught.look()
    (late,) = burst(taught, 10**6 + 3, ["green"])
    taught.look()
    store = taught.store
    assert store.events.segments(store.images.event_of(late)) == [[late, *empties]]
    assert store.embeddings.get(store.second_look.teacher_model().id, late) is not None


def test_undated_frames_are_each_seen(taught, monkeypatch):
    for colour in "red", "green", "yellow":
        taught.put(f"{colour}.jpg", scene(None, (colour, LEFT)))
    taught.ingest()
    assert runs_of(taught, monkeypatch, OnnxTeacher, "run") == 3 * 2


def test_a_label_on_any_frame_of_a_segment_teaches_the_teacher(taught):
    images = burst(taught, 10**6, ["purple"] * 4)
    taught.look()
    *_, worst = taught.store.events.segments(taught.store.images.event_of(images[0]))[0]
    taught.label(taught.store.records.get(worst).file, "emu")
    assert "emu" in taught.loaded().classifier.teacher_head._head.species


def test_only_an_event_that_may_show_a_person_is_checked_in_full(site, monkeypatch):
    site.use_detector(one_class_detector())
    site.use_teacher(people_detector=detector_file())
    burst(site, 0, ["red"] * 12)
    assert runs_of(site, monkeypatch, OnnxDetector, "detect") == 2
    walk = burst(site, 10**6, ["red"] * 10 + [PERSON] * 4)
    assert runs_of(site, monkeypatch, OnnxDetector, "detect") == 14
    assert species(site, walk) == ["animal"] * 10 + ["human"] * 4
