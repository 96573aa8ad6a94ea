import pytest
import torch

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import undo
from edge_agoe.learn import checkpoint, trainer
from edge_agoe.learn.checkpoint import unpack
from edge_agoe.learn.samples import training_set
from edge_agoe.learn.schedule import is_held_out, learning_due
from edge_agoe.learn.trainer import Trainer
from edge_agoe.models.conversion import to_onnx
from edge_agoe.online import objective
from edge_agoe.predict.rollback import roll_back
from edge_agoe.status import read_status
from edge_agoe.store.models import Model
from tests.backbones import run_of
from tests.teachers import teacher_file


def end_of(site):
    return site.store.rounds.checkpoint(after=0)


def test_a_restart_continues_the_same_run(make_site, device):
    unbroken, restarted = (make_site(device=device, export_rounds=2) for _ in range(2))
    lasting = Trainer(unbroken.station)
    for first in (1, 5, 9):
        unbroken.teach(first, first + 3)
        lasting.catch_up()
        restarted.teach(first, first + 3)
        Trainer(restarted.station).catch_up()
    assert restarted.store.rounds.count() == 3
    assert end_of(restarted) == end_of(unbroken)  # the hash of every weight and sum
    assert restarted.store.models.latest_candidate() == unbroken.store.models.latest_candidate()
    assert [path.name for path in restarted.state.glob("checkpoints/*")] == [end_of(restarted)]


def trained_events(site):
    return site.store.rounds.trained_events(Model("", "", "", site.store.rounds.latest_id()))


def test_a_run_changes_only_the_tail_with_its_statistics_and_the_next_starts_afresh(site):
    rows = site.teach(1, 8)
    Trainer(site.station).catch_up()
    assert trained_events(site) == set(range(1, 9))
    start = unpack(site.files.models.get(site.store.models.frozen().weights))

    def moved():
        now = run_of(site).state.average.cpu().weights()
        return {name for name in start if not torch.equal(start[name], now[name])}

    assert {name[:8] for name in moved()} == {"blocks.3", "blocks.4", "conv_hea", "bn2.runn"}
    assert moved() == run_of(site).backbone.adapted().keys()
    Trainer(site.station).catch_up(judge_now=True)
    assert moved() == set()
    site.label_rows(rows)
    assert not learning_due(site.store, site.settings)


def test_a_round_that_is_not_finite_is_dropped_recorded_and_not_retried(site, monkeypatch):
    learner = Trainer(site.station)
    site.teach(1, 4)
    learner.catch_up()
    good = end_of(site)
    site.teach(5, 8)
    with monkeypatch.context() as patch:
        patch.setattr(objective, "scale_free_loss", lambda logits, *_: logits.sum() * torch.nan)
        learner.catch_up()
    assert end_of(site) == good
    assert "not finite" in read_status(site.station).warnings[0]
    assert not learning_due(site.store, site.settings)
    site.teach(9, 12)
    learner.catch_up()
    assert site.store.rounds.count() == 2
    assert read_status(site.station).warnings == []


def test_a_damaged_checkpoint_does_not_stop_learning(site, caplog):
    site.teach(1, 4)
    Trainer(site.station).catch_up()
    next(site.state.glob("checkpoints/*")).write_bytes(b"damaged")
    site.teach(5, 8)
    Trainer(site.station).catch_up()
    assert site.store.rounds.count() == 2
    assert "is damaged" in caplog.text


def test_a_checkpoint_from_a_newer_version_is_refused(site, monkeypatch):
    site.teach(1, 4)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "VERSION", checkpoint.VERSION + 1)
        Trainer(site.station).catch_up()
    with pytest.raises(Refusal, match="Upgrade"):
        run_of(site)


def test_a_candidate_that_disagrees_with_pytorch_is_refused(site, monkeypatch):
    site.teach(1, 8)
    stale = to_onnx(run_of(site).backbone)
    monkeypatch.setattr(trainer, "to_onnx", lambda _: stale)
    Trainer(site.station).catch_up(judge_now=True)
    decision = site.store.models.decisions()[-1]
    assert (decision.outcome, decision.serving) == ("refused", site.store.models.frozen().id)
    assert "disagree" in decision.reason


def test_after_a_rollback_training_starts_from_that_models_weights(site):
    site.teach(1, 8)
    Trainer(site.station).catch_up(judge_now=True)
    frozen = roll_back(site.store, site.files.models, site.store.models.frozen().id)
    assert to_onnx(run_of(site).backbone) == site.files.models.get(frozen.onnx)


def test_a_rollback_during_a_candidate_stands(site, monkeypatch):
    def convert_during_a_rollback(backbone):
        roll_back(site.store, site.files.models, site.store.models.frozen().id)
        return to_onnx(backbone)

    site.teach(1, 8)
    monkeypatch.setattr(trainer, "to_onnx", convert_during_a_rollback)
    Trainer(site.station).catch_up(judge_now=True)
    assert site.store.models.decisions()[-1].outcome == "rollback"


def test_a_candidate_with_every_label_undone_does_not_serve(site):
    site.teach(1, 4)
    Trainer(site.station).catch_up()
    undo(site.store)
    Trainer(site.station).catch_up(judge_now=True)
    assert site.store.models.serving() == site.store.models.frozen()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_gpu_asked_for_by_name_must_be_there(make_site):
    with pytest.raises(Refusal, match="sees no GPU"):
        run_of(make_site(device="cuda"))


def test_rounds_run_on_what_the_teacher_has_seen_with_no_label_at_all(site):
    site.use_teacher(teacher_file())
    site.put_scenes(1, 16)
    site.ingest()
    assert not learning_due(site.store, site.settings)
    site.look()
    Trainer(site.station).catch_up()
    assert site.store.rounds.count() == 1
    assert trained_events(site) == {e for e in range(1, 17) if not is_held_out(e)}
    assert to_onnx(run_of(site).backbone) != site.files.models.get(site.store.models.frozen().onnx)
    assert not learning_due(site.store, site.settings)


def test_an_unlabelled_frame_gets_the_teachers_label(site):
    site.use_teacher(teacher_file())
    rows = site.teach(1, 9) + site.put_scenes(10, 12)
    site.ingest()
    site.look()
    drawn = training_set(site.store, site.memory(), ())
    species = ["blue bird", "green bird", "red bird"]
    assert {sample.species for sample in drawn.samples} == {None, *species}
    truth = [rows[sample.image - 1][1] for sample in drawn.samples]
    assert [species[best] for best in drawn.targets.argmax(axis=1)] == truth
