import torch

from edge_agoe.station.learning.gate import judge
from edge_agoe.station.learning.run import Run
from edge_agoe.station.learning.trainer import Trainer
from tests.station.backbones import add_backbone, serve_backbone


def test_the_gate_refuses_a_worse_candidate(site, monkeypatch):
    real_train = Run.train

    def ruinous_train(run, lesson):
        result = real_train(run, lesson)
        with torch.no_grad():
            run.backbone.trained()["features.18.0.weight"].mul_(1e-3)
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


def test_the_frozen_backbone_returns_when_it_beats_both(site):
    site.teach(1, 16)
    serve_backbone(site, 0)
    verdict = judge(site.station, add_backbone(site, 1e-9), 0.0)
    assert (verdict.outcome, verdict.winner) == ("reverted", site.store.models.frozen())


def test_one_held_out_event_is_too_little_to_promote_on(site):
    site.teach(1, 4)
    Trainer(site.station).catch_up(export_now=True)
    assert "Too few held-out events" in site.store.models.decisions()[-1].reason
    assert site.store.models.serving() == site.store.models.frozen()
