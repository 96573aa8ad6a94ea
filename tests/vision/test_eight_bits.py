import io

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from edge_agoe.vision.conversion import export
from edge_agoe.vision.decode import decode
from edge_agoe.vision.detector_files import _unwrapped, read_detector
from edge_agoe.vision.eight_bits import ConvolutionWithSilu
from edge_agoe.vision.network import Network
from edge_agoe.vision.onnx_detector import OnnxDetector
from edge_agoe.vision.onnx_files import in_floats
from edge_agoe.vision.yolox import Yolox


@pytest.fixture(scope="module")
def layer():
    """Its file, an input, and what that gives with no rounding."""
    torch.manual_seed(0)
    weight, bias, maps = torch.randn(8, 4, 3, 3) / 12, torch.randn(8), 3 * torch.rand(1, 4, 6, 6)
    weight[0] = 0  # a dead channel
    quantised = ConvolutionWithSilu(weight, bias)

    class Layer(torch.nn.Module):
        def forward(self, pixels):
            return quantised(pixels, 1, 1)

    exact = torch.nn.functional.silu(torch.conv2d(maps, weight, bias, padding=1))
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
    assert len(differences) == 16
    assert np.abs(differences).mean() < 0.02
