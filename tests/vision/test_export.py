import onnx
import pytest
import torch

from edge_agoe.vision.backbone import Backbone, build_body
from edge_agoe.vision.decode import decode
from edge_agoe.vision.export import disagreement, export_onnx
from edge_agoe.vision.manifest import ARCHITECTURES, Manifest
from edge_agoe.vision.runtime import Runtime
from edge_agoe.vision.weights import read_weights
from tests.site import picture


def test_onnx_and_pytorch_agree_on_real_frames(data, device):
    start = read_weights(data / "weights" / "mobilenet_v2.safetensors")
    backbone = Backbone(start.manifest, start.tensors).to(device)
    paths = [*sorted((data / "trail" / "images").iterdir())[::100], *data.glob("cameras/b*.jpg")]
    frames = [decode(path.read_bytes()).small_copy for path in paths]
    runtime = Runtime(export_onnx(backbone))
    # CUDA convolutions round to TF32.
    assert disagreement(backbone, runtime, frames) < {"cpu": 1e-4, "cuda": 2e-2}[device]

    with torch.no_grad():
        backbone.trained()["features.18.0.weight"].neg_()
    assert disagreement(backbone, runtime, frames) > 0.5


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_an_export_is_one_file_that_jetpack_6_can_read(architecture):
    torch.manual_seed(0)
    backbone = Backbone(Manifest.shipped(architecture), build_body(architecture).state_dict())
    exported = export_onnx(backbone)
    model = onnx.load_from_string(exported)
    onnx.checker.check_model(model)
    assert model.ir_version <= 11
    assert [opset.version for opset in model.opset_import] == [17]
    assert disagreement(backbone, Runtime(exported), [decode(picture(1)).small_copy]) < 1e-4
    assert export_onnx(backbone.to(memory_format=torch.channels_last)) == exported
