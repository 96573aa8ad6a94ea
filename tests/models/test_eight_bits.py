import io

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch

from edge_agoe.models import network
from edge_agoe.models.architectures.eight_bits import Linear, convolve_with_silu
from edge_agoe.models.architectures.resnet import Resnet50
from edge_agoe.models.architectures.yolox import Yolox
from edge_agoe.models.conversion import export
from edge_agoe.models.detector_files import _unwrapped, read_detector
from edge_agoe.models.network import EIGHT_BITS, Network
from edge_agoe.models.onnx_detector import OnnxDetector
from edge_agoe.models.onnx_files import in_floats, with_metadata
from edge_agoe.models.providers import CPU, CUDA, open_session
from edge_agoe.vision.decode import decode


@pytest.fixture(scope="module")
def layer():
    """Its file, which passes for a detector's, an input, and what that gives with no rounding."""
    torch.manual_seed(0)
    weight, bias, maps = torch.randn(7, 3, 3, 3) / 12, torch.randn(7), 3 * torch.rand(1, 3, 6, 6)
    weight[0] = 0  # a dead channel

    class Layer(torch.nn.Module):
        def forward(self, pixels):
            return convolve_with_silu(pixels, weight, bias, 1, 1).flatten(2).abs().clamp(max=1)

    exact = torch.nn.functional.silu(torch.conv2d(maps, weight, bias, padding=1))
    exact = exact.flatten(2).abs().clamp(max=1)
    return export(Layer(), tuple(maps.shape), "maps"), maps.numpy(), exact.numpy()


def kinds(model):
    return {node.op_type for node in model.graph.node}


def test_the_cpu_runs_a_rounded_layer_in_integers(layer, tmp_path):
    file, maps, exact = layer
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    assert "QLinearConv" in kinds(onnx.load(tmp_path / "optimised.onnx"))
    np.testing.assert_allclose(Network(file).run(maps), exact, atol=0.15)


def test_a_gpu_gets_the_layer_in_floats(layer, capfd):
    file, maps, exact = layer
    floats = in_floats(file)
    assert not {"QuantizeLinear", "DequantizeLinear"} & kinds(onnx.load_from_string(floats))
    np.testing.assert_allclose(Network(floats).run(maps), exact, atol=0.05)
    assert capfd.readouterr().err == ""


def test_a_linear_layer_is_close_for_small_tokens_beside_a_huge_one():
    torch.manual_seed(0)
    weight, bias, tokens = torch.randn(24, 64), torch.randn(24), torch.randn(1, 5, 64)
    tokens[0, 0] *= 1000
    layer, exact = Linear(weight, bias), (tokens @ weight.T + bias)[0].numpy()

    class Layer(torch.nn.Module):
        def forward(self, tokens):
            return layer(tokens)

    file = export(Layer(), (1, 5, 64), "output")
    assert "QuantizeLinear" not in kinds(onnx.load_from_string(in_floats(file)))
    for each in file, in_floats(file):
        errors = np.linalg.norm(Network(each).run(tokens.numpy())[0] - exact, axis=1)
        assert (errors < 0.03 * np.linalg.norm(exact, axis=1)).all()


@pytest.mark.parametrize("gpu_starts", [True, False])
def test_a_detector_keeps_its_integers_unless_a_gpu_takes_it(layer, monkeypatch, gpu_starts):
    file, maps, _ = layer

    def open_stand_in(onnx, providers, **_):
        session = open_session(onnx, [CPU])
        if gpu_starts:
            session.get_providers = lambda: providers
        return session

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(network, "open_session", open_stand_in)
    detector = OnnxDetector(with_metadata(file, {EIGHT_BITS: "yes"}))
    expected = Network(in_floats(file) if gpu_starts else file).run(maps)
    np.testing.assert_array_equal(detector._network.run(maps), expected)


@pytest.mark.slow
def test_the_rounded_detector_finds_what_its_checkpoint_finds(real_detector, data):
    checkpoint = io.BytesIO(_unwrapped(real_detector.read_bytes()))
    yolox = Yolox(torch.load(checkpoint, "cpu", weights_only=True)["model"])
    detector, differences = OnnxDetector(read_detector(real_detector), "cpu"), []
    for path in sorted((data / "forest").glob("*/*.JPG"))[::80]:
        pixels, _ = detector._letterbox(decode(path.read_bytes()).small_copy)
        (exact,), (ours,) = yolox(torch.tensor(pixels)[None]), detector._network.run([pixels])
        best = int(exact[4].argmax())
        differences.append(ours[4].max() - float(exact[4, best]))
        if exact[4, best] > 0.3:
            np.testing.assert_allclose(ours[:4, best], exact[:4, best], rtol=0.05)
    assert (len(differences), EIGHT_BITS in detector._network.metadata) == (16, True)
    assert np.abs(differences).mean() < 0.02


@torch.no_grad()
def test_the_resnet_is_timms_and_keeps_its_maps_in_eight_bits():
    torch.manual_seed(0)
    theirs = timm.create_model("resnet50", num_classes=0, global_pool="", zero_init_last=False)
    sample, pixels = torch.randn(2, 1, 3, 32, 32)
    exact, tensors = theirs.eval()(pixels), theirs.state_dict()
    errors = [Resnet50(tensors, each)(pixels).dist(exact) / exact.norm() for each in (None, sample)]
    assert errors[0] < 1e-4 < errors[1] < 0.15
