import json

import pytest
import safetensors.torch

from edge_agoe.errors import Refusal
from edge_agoe.learn.trainer import Trainer
from edge_agoe.models.manifest import Manifest, manifest_of, registry
from edge_agoe.models.weights import read_weights
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station
from edge_agoe.status import read_status
from tests.backbones import random_weights


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Writes a manifest like the tiny one into the user's own folder."""
    tiny = json.loads(manifest_of("tiny").to_json())
    monkeypatch.setenv("EDGE_AGOE_MANIFESTS", str(tmp_path))

    def add(encoding="utf-8", **changes):
        text = json.dumps(tiny | {"architecture": "mine"} | changes)
        (tmp_path / "mine.json").write_text(text, encoding)

    return add


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_manifest_joins_the_shipped_ones_and_mobilenet_v2_stays_first(
    add, tmp_path, encoding
):
    add(encoding)
    (tmp_path / "._mine.json").write_bytes(b"\0 from macOS")
    assert next(iter(registry())) == "mobilenet_v2"
    assert Manifest.from_json(registry()["mine"].to_json()) == registry()["mine"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mean": [0.5]}, r"mine\.json is not a backbone's manifest: mean"),
        ({"std": [1, 0, 1]}, "std"),
        ({"input_size": 8}, "input_size"),
        ({"first_traind": "blocks.3"}, "first_traind"),
        ({"architecture": "resnet18"}, "resnet18 exists"),
        ({"timm_model": "no_such_net"}, "timm has no no_such_net"),
        ({"first_trained": "blocks.9"}, "one of conv_stem, bn1, blocks.0"),
        ({"timm_model": "test_vit"}, "chain of convolutional stages"),
        ({"torchvision_names": True}, "torchvision has no mine"),
    ],
)
def test_a_mistaken_manifest_is_refused_with_its_cause(add, weights, changes, message):
    add(**changes)
    with pytest.raises(Refusal, match=message):
        read_weights(weights, "mine")


def test_an_unknown_backbone_lists_the_known_ones():
    with pytest.raises(Refusal, match="They are mobilenet_v2, resnet18, "):
        manifest_of("mobilenet")


@pytest.mark.parametrize(
    "architecture", ["mobilenet_v4", pytest.param("resnet18", marks=pytest.mark.slow)]
)
def test_a_manifest_is_all_that_a_round_and_a_candidate_need(make_site, tmp_path, architecture):
    safetensors.torch.save_file(random_weights(architecture), tmp_path / "weights")
    settings = Settings(backbone=architecture, weights=str(tmp_path / "weights"), input_size=64)
    with open_station(tmp_path / "state", settings, create=True) as station:
        initialise(station)
    site = make_site(tmp_path / "state")
    site.teach(1, 8)
    Trainer(site.station).catch_up(judge_now=True)
    decision = site.store.models.decisions()[-1]
    assert read_status(site.station).model.architecture == architecture
    assert decision.candidate != site.store.models.frozen().id
    assert decision.figures["disagreement"] < 0.02
