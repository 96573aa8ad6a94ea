import pytest

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import add_labels
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.models.onnx_teacher import OnnxTeacher
from edge_agoe.predict import second_look
from edge_agoe.predict.settle import Settler
from edge_agoe.records.boxes import Box
from edge_agoe.status import read_status
from edge_agoe.store.labels import Label
from tests.detectors import LEFT, RIGHT, see, teach
from tests.site import picture
from tests.teachers import teacher_file, useless_teacher


def errors(site, rows, column):
    said = {record.file: getattr(record, column) for record in site.records()}
    return sum(said[file] != species for file, species in rows)


@pytest.fixture
def pupil(make_site, poor):
    """Its backbone is poor, its teacher is good, and the last 48 frames have no labels."""
    site = make_site(poor)
    site.use_teacher(teacher_file())
    site.teach(1, 28)
    site.unlabelled = site.put_scenes(29, 40)
    site.ingest()
    return site


def test_the_verdict_becomes_the_prediction_and_the_first_one_stays(pupil):
    first = errors(pupil, pupil.unlabelled, "first_prediction")
    assert read_status(pupil.station).waiting_for_second_look == 160
    assert pupil.look() == 160
    assert errors(pupil, pupil.unlabelled, "prediction") <= 2 < 10 < first
    assert errors(pupil, pupil.unlabelled, "first_prediction") == first
    assert pupil.look() == read_status(pupil.station).waiting_for_second_look == 0


def test_a_look_that_lands_while_an_answer_is_being_settled_is_not_lost(pupil, monkeypatch):
    pupil.look()
    store, images, embed = pupil.store, [157, 158, 159, 160], Settler._embed  # the last event
    looked_at = Settler(pupil.station).answers(images)
    with store.transaction():
        store.images._db.write(
            "delete from embeddings where model != ? and image > 156", store.models.serving().id
        )
        store.images._db.write("update images set second_look_done = 0 where id > 156")
        store.predictions.outdate(157)

    def interrupted(*given, **options):
        models = embed(*given, **options)
        second_look.finish_second_look(pupil.station)
        return models

    monkeypatch.setattr(Settler, "_embed", interrupted)
    assert Settler(pupil.station).answers(images) == looked_at


def test_a_label_changes_the_verdict_without_the_teacher_running_again(pupil, monkeypatch):
    pupil.look()
    monkeypatch.delattr(OnnxTeacher, "run")
    pupil.run("species", "rename", "red bird", "cardinal")
    assert pupil.look() == 0
    renamed = [(file, name.replace("red bird", "cardinal")) for file, name in pupil.unlabelled]
    assert errors(pupil, renamed, "prediction") <= 2


def test_the_queue_asks_where_the_two_disagree(pupil):
    pupil.look()
    query = LabelQueue(pupil.store, Settler(pupil.station))._most_useful()
    assert query.reason == "disputed"
    records = [record for record in pupil.records() if record.event == query.event]
    assert any(record.first_prediction != record.prediction for record in records)


def test_labelled_frames_are_seen_first_and_then_the_newest(pupil):
    table, order = pupil.store.second_look, []
    while images := table.due(8, check_all=False):
        order += images
        with pupil.store.transaction():
            list(map(table.mark_done, images))
    assert sorted(order[:112]) == list(range(1, 113))
    assert order[112:] == list(range(160, 112, -1))


def test_a_teacher_that_is_worse_than_the_backbone_gets_little_say(site):
    site.use_teacher(useless_teacher())
    site.teach(1, 28)
    rows = site.put_scenes(29, 40)
    site.ingest()
    site.look()
    assert site.loaded().classifier.teacher_head.share <= 0.3
    assert errors(site, rows, "prediction") <= errors(site, rows, "first_prediction") + 1


def test_a_box_that_a_ranger_draws_is_seen_again(detecting):
    detecting.use_teacher(teacher_file())
    teach(detecting)
    detecting.look()
    (record,), box = see(detecting, (10**6, ("red", LEFT))), Box(*RIGHT)
    assert detecting.look() == 1
    label = Label(frozenset(["red deer"]), boxes={"red deer": (box,)})
    add_labels(detecting.store, {record.image: label}, "a test")
    assert detecting.look() == 1
    teacher = detecting.store.second_look.teacher_model()
    assert detecting.store.embeddings.get(teacher.id, record.image, box) is not None


def test_a_kill_loses_only_one_batch_and_a_failing_frame_only_its_look(site, monkeypatch, caplog):
    site.use_teacher(teacher_file())
    site.teach(1, 6)
    real, calls = second_look._run, []

    def run(teacher, jpeg, box):
        calls.append(jpeg)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return real(teacher, b"no picture" if len(calls) == 3 else jpeg, box)

    monkeypatch.setattr(second_look, "_run", run)
    with pytest.raises(KeyboardInterrupt):
        site.look()
    assert site.look() == 16
    assert "The teacher failed on a frame" in caplog.text


@pytest.mark.slow
def test_a_damaged_teacher_is_reported_and_rounds_go_on(site):
    site.use_teacher(teacher_file())
    site.teach(1, 4)
    (site.files.models.folder / site.store.second_look.teacher().onnx).write_bytes(b"damaged")
    with pytest.raises(Refusal, match="init --teacher"):
        site.look()
    assert "Ran 1 round" in site.run("adapt").stdout
    assert "is damaged" in read_status(site.station).warnings[0]
    site.use_teacher(teacher_file())
    assert (site.look(), read_status(site.station).warnings) == (16, [])


def test_removing_the_teacher_takes_its_verdicts_and_its_files(pupil):
    pupil.look()
    file = pupil.files.models.folder / pupil.store.second_look.teacher().onnx
    pupil.use_teacher("none")
    pupil.look()
    assert errors(pupil, pupil.unlabelled, "prediction") > 10
    assert not file.exists()


def test_watch_once_adds_a_teacher_and_finishes_its_look(make_site, poor, tmp_path):
    site = make_site(poor)
    site.teach(1, 28)
    rows = site.put_scenes(29, 40)
    (tmp_path / "colours.onnx").write_bytes(teacher_file())
    site.run("watch", site.inbox, "--once", "--no-learn", "--teacher", tmp_path / "colours.onnx")
    assert errors(site, rows, "prediction") <= 2
    status = site.status()
    assert (status["teacher"], status["waiting_for_second_look"]) == ("colours.onnx", 0)
    gain, low, high = status["benefit"]["second_look_gain"]
    assert 0 < low < gain < high
    said = f"With its second look, the station does {100 * gain:.1f} points better"
    assert said in site.run("status").stdout
    assert said in " ".join(site.views().progress()["benefit"])


def test_the_governor_holds_the_second_look_back(make_site):
    site = make_site(min_free_mib=2**30)
    site.use_teacher(teacher_file())
    site.put("a.jpg", picture(1))
    site.run("watch", site.inbox, "--once", check=False)
    status = read_status(site.station)
    assert (status.images, status.waiting_for_second_look) == (1, 1)
    assert "Memory is short" in status.learning_waits
