import shutil

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.learn.trainer import Trainer
from edge_agoe.predict.retention import prune
from edge_agoe.predict.rollback import drop_damaged_models, roll_back
from edge_agoe.predict.settle import settle_all
from edge_agoe.status import read_status
from tests.backbones import serve_backbone


def test_each_rollback_goes_one_further_back(site):
    frozen, first = site.store.models.frozen(), serve_backbone(site, 2)
    second = serve_backbone(site, 3)
    assert [roll_back(site.store, site.files.models), roll_back(site.store, site.files.models)] == [
        first,
        frozen,
    ]
    with pytest.raises(Refusal, match="No model came before"):
        roll_back(site.store, site.files.models)
    assert (
        roll_back(site.store, site.files.models, second.id[:6])
        == site.store.models.serving()
        == second
    )
    with pytest.raises(Refusal, match="no model that has served"):
        roll_back(site.store, site.files.models, "nonsense")


def test_the_gates_return_to_the_frozen_backbone_can_be_rolled_back(site):
    adapted = serve_backbone(site, 2)
    with site.store.transaction():
        site.store.models.decide("reverted", site.store.models.frozen().id, "By a test.")
    assert roll_back(site.store, site.files.models) == adapted


def test_a_rollback_restores_the_predictions(site):
    site.teach(1, 6)
    settle_all(site.station)
    before, blind = site.records(), serve_backbone(site, 0)
    settle_all(site.station)
    assert {record.model for record in site.records()} == {blind.id}
    site.run("models", "rollback")
    settle_all(site.station)
    assert site.records() == before


def test_only_the_newest_models_and_the_frozen_one_are_kept(make_site):
    site = make_site(kept_models=2)
    oldest, *newest = (serve_backbone(site, scale) for scale in (2, 3, 4))
    prune(site.store, site.files, site.settings.models_within_budget)
    kept = {path.name for path in site.state.glob("models/*.onnx")}
    assert kept == {model.onnx for model in (site.store.models.frozen(), *newest)}
    with pytest.raises(Refusal, match="no longer kept"):
        roll_back(site.store, site.files.models, oldest.id)


def test_a_damaged_model_is_found_by_its_hash_and_the_last_good_one_serves(site):
    good, damaged = serve_backbone(site, 2), serve_backbone(site, 3)
    with (site.state / "models" / damaged.onnx).open("r+b") as file:
        file.seek(10_000)
        file.write(b"rot")
    assert site.loaded().model == good
    assert site.store.models.latest_candidate() == good
    assert "damaged" in read_status(site.station).warnings[-1]


def test_the_starting_model_is_mended_from_its_spare(site):
    frozen = site.store.models.frozen()
    (site.state / "models" / frozen.onnx).write_bytes(b"rot")
    (site.state / "models" / frozen.weights).unlink()
    drop_damaged_models(site.store, site.files.models)
    shutil.rmtree(site.state / "models/spares")
    assert site.loaded().model == frozen
    prune(site.store, site.files, site.settings.models_within_budget)
    assert {path.name for path in site.state.glob("models/spares/*")} == {
        frozen.onnx,
        frozen.weights,
    }


def test_a_damaged_candidate_stops_neither_the_serving_model_nor_the_trainer(adapted):
    models, candidate = adapted.store.models, adapted.store.models.serving()
    with adapted.store.transaction():
        models.decide("reverted", models.frozen().id, "By a test.", candidate=candidate.id)
    (adapted.state / "models" / candidate.weights).write_bytes(b"rot")
    rounds = adapted.store.rounds.count()
    adapted.teach(13, 16)
    Trainer(adapted.station).catch_up()
    assert (models.serving(), adapted.store.rounds.count()) == (models.frozen(), rounds + 1)
