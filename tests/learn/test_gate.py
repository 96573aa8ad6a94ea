import torch

from edge_agoe.learn.benefit import update_benefit
from edge_agoe.learn.gate import judge
from edge_agoe.learn.run import Run
from edge_agoe.learn.trainer import Trainer
from edge_agoe.learn.validation import ValidationSet
from tests.backbones import LAST_LAYER, add_backbone, serve_backbone


def test_the_gate_refuses_a_worse_candidate(site, monkeypatch):
    real_train = Run.train

    def ruinous_train(run, training_set):
        result = real_train(run, training_set)
        with torch.no_grad():
            run.backbone.trained()[LAST_LAYER].mul_(1e-3)
        return result

    monkeypatch.setattr(Run, "train", ruinous_train)
    site.teach(1, 16)
    Trainer(site.station).catch_up()
    _, decision = site.store.models.decisions()
    assert decision.outcome == "refused"
    assert decision.figures["candidate"]["error"] > decision.figures["serving"]["error"]
    assert (decision.figures["events"], decision.figures["frames"]) == (4, 16)
    assert site.store.models.serving() == site.store.models.frozen()
    assert "refused" in site.run("models", "list").stdout


def test_rounds_that_mend_a_poor_backbone_earn_a_promotion(make_site, poor):
    site = make_site(poor, round_labels=40)
    site.teach(1, 40)
    Trainer(site.station).catch_up()
    _, decision = site.store.models.decisions()
    assert decision.outcome == "promoted"
    assert decision.figures["candidate"]["error"] < decision.figures["frozen"]["error"]
    assert site.store.models.serving() == site.store.models.latest_candidate()
    assert site.loaded().model.id == decision.candidate != site.store.models.frozen().id
    assert decision.reason.endswith("9 held-out events. That is more than chance.")
    update_benefit(site.station)
    benefit = site.store.rounds.current_benefit()
    assert (benefit.events, benefit.second_look_gain) == (9, None)
    assert benefit.adapted_gain[0] > 0.1


def test_a_candidate_that_is_only_different_is_not_promoted(site):
    site.teach(1, 16)
    verdict = judge(site.store, ValidationSet(site.station), add_backbone(site, 1.01), 0)
    assert verdict.outcome == "refused"


def test_the_frozen_backbone_returns_when_it_beats_both(site):
    site.teach(1, 16)
    serve_backbone(site, 0)
    validation = ValidationSet(site.station)
    verdict = judge(site.store, validation, add_backbone(site, 1e-9), 0.0)
    assert (verdict.outcome, verdict.winner) == ("reverted", site.store.models.frozen())


def test_one_held_out_event_is_too_little_to_promote_on(site):
    site.teach(1, 4)
    Trainer(site.station).catch_up(judge_now=True)
    assert "Too few held-out events" in site.store.models.decisions()[-1].reason
    assert site.store.models.serving() == site.store.models.frozen()
