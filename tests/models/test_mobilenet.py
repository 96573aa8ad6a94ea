from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import timm

from edge_agoe.errors import Refusal
from edge_agoe.models import assembly
from edge_agoe.models.architectures import mobilenet
from edge_agoe.models.assembly import assemble, read_start
from edge_agoe.models.manifest import ADAPTED
from edge_agoe.models.onnx_encoder import OnnxEncoder
from tests.site import picture


def in_both_ways(monkeypatch, work):
    with_torch = work()
    monkeypatch.setattr(assembly, "HAS_TORCH", False)
    return with_torch, work()


@pytest.mark.parametrize("names", ["timm", "torchvision"])
def test_the_starting_weights_have_the_same_bytes_without_torch(
    monkeypatch, mobilenet_weights, tmp_path, names
):
    timms = {k: v.numpy() for k, v in timm.create_model("mobilenetv2_100").state_dict().items()}
    safetensors.numpy.save_file(timms, tmp_path / "timm.safetensors")
    path = tmp_path / "timm.safetensors" if names == "timm" else mobilenet_weights
    first, second = in_both_ways(monkeypatch, lambda: read_start(path))
    assert first == second


@pytest.mark.parametrize("prefix", [ADAPTED, ""], ids=["two tails", "of 351ea78"])
def test_a_release_gives_the_same_embeddings_and_tensors_without_torch(monkeypatch, data, prefix):
    start = read_start(data / "weights/mobilenet_v2.safetensors")
    name = mobilenet.adapted_names(start.manifest)[3]
    adapted = (1.2 * safetensors.numpy.load(start.weights)[name]).astype(np.float16)
    tensors, manifest = (
        {prefix + name: safetensors.numpy.save({prefix + name: adapted})},
        replace(start.manifest, input_size=96),
    )
    built = in_both_ways(monkeypatch, lambda: assemble(manifest, start.weights, tensors))
    encoders = [OnnxEncoder(each.onnx, "cpu", crops=True) for each in built]
    first, second = (each.embed([picture(1)]) + each.embed_crops([picture(2)]) for each in encoders)
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert built[0].trained == built[1].trained


def test_other_weights_are_refused_by_name_without_torch(monkeypatch, weights, tmp_path):
    monkeypatch.setattr(assembly, "HAS_TORCH", False)
    (tmp_path / "cut").write_bytes(weights.read_bytes()[:-9])
    for given, cause in (
        ((weights,), "It is not mobilenet_v2"),
        ((weights, "tiny"), "tiny needs PyTorch"),
        ((tmp_path / "cut",), "whole safetensors file"),
    ):
        with pytest.raises(Refusal, match=cause):
            read_start(*given)
