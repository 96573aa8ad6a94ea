import torch

from edge_agoe.serving.embeddings import EmbeddingCache
from edge_agoe.training.checkpoint import pack, unpack
from edge_agoe.training.gate import ValidationSet, judge
from edge_agoe.training.run import Run
from edge_agoe.training.trainer import Trainer
from tests.backbones import LAST_LAYER, add_backbone, serve_backbone
from tests.site import create_station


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


def test_rounds_that_mend_a_poor_backbone_earn_a_promotion(site, make_site, tmp_path):
    """The last layer starts blind to nearly all that it is given, so there is much to learn."""
    weights = unpack(site.files.models.get(site.store.models.frozen().weights))
    weights[LAST_LAYER][:, 1:] = 0
    (tmp_path / "poor.safetensors").write_bytes(pack(weights))
    create_station(tmp_path / "state", tmp_path / "poor.safetensors")
    site = make_site(tmp_path / "state")
    site.teach(1, 16)
    Trainer(site.station).catch_up()
    _, decision = site.store.models.decisions()
    assert decision.outcome == "promoted"
    assert decision.figures["candidate"]["error"] < decision.figures["frozen"]["error"]
    assert site.store.models.serving() == site.store.models.latest_candidate()
    assert site.loaded().model.id == decision.candidate != site.store.models.frozen().id


def test_the_frozen_backbone_returns_when_it_beats_both(site):
    site.teach(1, 16)
    serve_backbone(site, 0)
    validation = ValidationSet(
        site.store, 2048, EmbeddingCache(site.store, site.station.load_encoder)
    )
    verdict = judge(site.store, validation, add_backbone(site, 1e-9), 0.0)
    assert (verdict.outcome, verdict.winner) == ("reverted", site.store.models.frozen())


def test_one_held_out_event_is_too_little_to_promote_on(site):
    site.teach(1, 4)
    Trainer(site.station).catch_up(judge_now=True)
    assert "Too few held-out events" in site.store.models.decisions()[-1].reason
    assert site.store.models.serving() == site.store.models.frozen()
