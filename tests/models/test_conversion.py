from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from edge_agoe.models.backbone import Backbone
from edge_agoe.models.conversion import disagreement, embedding_of, to_onnx
from edge_agoe.models.manifest import manifest_of, registry
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.models.weights import read_weights
from edge_agoe.vision.decode import decode
from tests.backbones import random_weights
from tests.site import picture


@pytest.mark.slow
def test_onnx_and_pytorch_agree_on_real_frames(data, device):
    start = read_weights(data / "weights" / "mobilenet_v2.safetensors")
    backbone = Backbone(start.manifest, start.tensors).to(device)
    paths = [*sorted((data / "trail" / "images").iterdir())[::100], *data.glob("cameras/b*.jpg")]
    frames = [decode(path.read_bytes()).small_copy for path in paths]
    encoder = OnnxEncoder(to_onnx(backbone))
    # CUDA convolutions round to TF32.
    assert disagreement(backbone, encoder, frames) < {"cpu": 1e-4, "cuda": 2e-2}[device]

    with torch.no_grad():
        backbone.trained()["features.18.0.weight"].neg_()
    assert disagreement(backbone, encoder, frames) > 0.5


@pytest.mark.parametrize("architecture", registry())
def test_a_backbone_becomes_one_file_that_jetpack_6_can_read(architecture):
    backbone = Backbone(
        replace(manifest_of(architecture), input_size=64), random_weights(architecture)
    )
    converted = to_onnx(backbone)
    model = onnx.load_from_string(converted)
    onnx.checker.check_model(model)
    assert model.ir_version <= 11
    assert [opset.version for opset in model.opset_import] == [17]
    assert disagreement(backbone, OnnxEncoder(converted), [decode(picture(1)).small_copy]) < 1e-4
    assert to_onnx(backbone.to(memory_format=torch.channels_last)) == converted


@pytest.mark.parametrize("architecture", registry())
def test_an_adapted_backbone_adds_its_two_tails_and_holds_one_trunk(architecture):
    manifest, start = (
        replace(manifest_of(architecture), input_size=64),
        random_weights(architecture),
    )
    plain, trained = (Backbone(manifest, start) for _ in range(2))
    with torch.no_grad():
        for param in trained.trained().values():
            param.copy_((param + param.std() * torch.randn_like(param)).half())
    adapted = Backbone(manifest, start | trained.as_adapted_tail())
    frame, converted = decode(picture(1)).small_copy, to_onnx(adapted)
    both = embedding_of(plain, frame) + embedding_of(trained, frame)
    (embedding,) = OnnxEncoder(converted).embed([frame])
    np.testing.assert_allclose(embedding, both * (2 / (both @ both)) ** 0.5, atol=1e-4)
    more = 4 * sum(param.numel() for param in trained.trained().values())
    assert 0 < len(converted) - len(to_onnx(plain)) < 1.05 * more
