import pytest

from edge_agoe.status import read_status
from tests.backbones import serve_backbone
from tests.site import picture
from tests.teachers import teacher_file

TINTS = "red", "green", "blue", "yellow"


def arrive(site, first, last):
    """Each frame is an event. Returns how many of them the teacher then sees."""
    for n in range(first, last):
        site.put(f"{n}.jpg", picture(n, 1000 * n, tint=TINTS[n % 4]))
    site.ingest()
    before = len(site.store.second_look.unlabelled(10**6))
    site.look()
    return len(site.store.second_look.unlabelled(10**6)) - before


def taught(site, *, adapted):
    site.use_teacher(teacher_file())
    if adapted:
        serve_backbone(site, 1.01)
    arrive(site, 0, 40)
    site.label_rows([(f"{n}.jpg", f"{TINTS[n % 4]} bird") for n in range(40)])
    assert arrive(site, 40, 104) == 64, "no sure answer has been checked yet"
    return site


@pytest.fixture
def trusted(site):
    return taught(site, adapted=True)


def unseen(site):
    teacher, get = site.store.second_look.teacher_model(), site.store.embeddings.get
    return [
        n
        for n in range(104, 168)
        if get(teacher.id, site.store.files.at(site.inbox / f"{n}.jpg").image) is None
    ]


def test_the_teacher_only_audits_an_adapted_backbone_whose_sure_answers_have_held(trusted):
    seen = arrive(trusted, 104, 168)
    status = read_status(trusted.station)
    assert 0 < seen < 32
    assert (status.saving.skipped, status.waiting_for_second_look) == (64 - seen, 0)
    assert all(r.prediction == f"{TINTS[int(r.file[:-4]) % 4]} bird" for r in trusted.records())
    assert status.saving.sentence() in trusted.run("status").stdout
    assert status.saving.sentence() in trusted.views().progress()["benefit"]


def test_the_starting_backbone_is_always_checked(site):
    assert arrive(taught(site, adapted=False), 104, 168) == 64


def test_it_sees_everything_again_once_sure_answers_turn_out_wrong(trusted):
    trusted.label_rows([(f"{n}.jpg", "moth") for n in range(0, 104, 4)])
    trusted.look()
    assert arrive(trusted, 104, 168) == 64


def test_a_skipped_frame_is_seen_once_it_has_a_label(trusted):
    arrive(trusted, 104, 168)
    first, *others = unseen(trusted)
    trusted.label(f"{first}.jpg", f"{TINTS[first % 4]} bird")
    assert (trusted.look(), unseen(trusted)) == (1, others)


def test_a_skipped_frame_is_seen_once_its_answer_is_in_doubt(trusted):
    skipped = 64 - arrive(trusted, 104, 168)
    trusted.label_rows([(f"{n}.jpg", "moth") for n in range(40, 80, 4)])
    trusted.look()
    trusted.look()
    confidences = {r.file: r.confidence for r in trusted.records()}
    assert min(confidences[f"{n}.jpg"] for n in range(104, 168)) < 0.6
    assert all(confidences[f"{n}.jpg"] > 0.7 for n in unseen(trusted))
    assert trusted.store.skipping.saving().skipped == len(unseen(trusted)) < skipped
