"""From the PyTorch copy to one ONNX file, and the check that the two agree."""

import copy
import io
import warnings
from collections.abc import Iterable

import numpy as np
import onnx
import torch

from edge_agoe.vision.backbone import Backbone
from edge_agoe.vision.decode import IMAGENET_MEAN, IMAGENET_STD, model_input
from edge_agoe.vision.onnx_encoder import OnnxEncoder

OPSET = 17


def standardise(pixels: torch.Tensor) -> torch.Tensor:
    """From 0 to 1, to what a network that was trained on ImageNet expects."""
    mean, std = (torch.tensor(each).view(3, 1, 1) for each in (IMAGENET_MEAN, IMAGENET_STD))
    return (pixels - mean) / std


def to_onnx(backbone: Backbone) -> bytes:
    """The same weights give the same bytes, whichever device they were trained on."""
    portable = copy.deepcopy(backbone).to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    shape = 1, 3, backbone.input_size, backbone.input_size
    return export(portable, shape, "embedding", any_batch=True)


def export(
    network: torch.nn.Module,
    shape: tuple[int, ...],
    output: str,
    *,
    any_batch: bool = False,
    any_size: bool = False,
) -> bytes:
    axes = {"pixels": {0: "batch"}, output: {0: "batch"}} if any_batch else {}
    if any_size:
        axes["pixels"] = axes.get("pixels", {}) | {2: "height", 3: "width"}
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The TorchScript exporter is deprecated, but it is several times faster than its
        # successor, needs no further package, and is the one that works on JetPack 6.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", ".* constant.* trace")  # sizes are meant to be constants
        torch.onnx.export(
            network,
            (torch.zeros(shape),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["pixels"],
            output_names=[output],
            dynamic_axes=axes,
        )
    return file.getvalue()


def with_metadata(model: bytes, metadata: dict[str, str]) -> bytes:
    """Protocol buffers merge when they are joined, which saves parsing a large model."""
    addition = onnx.ModelProto()
    onnx.helper.set_model_props(addition, metadata)
    return model + bytes(addition.SerializeToString())


@torch.no_grad()
def disagreement(backbone: Backbone, encoder: OnnxEncoder, small_copies: Iterable[bytes]) -> float:
    """The largest distance between the two embeddings of a frame; NaN if any is not finite."""
    distances = []
    for small_copy in small_copies:
        pixels = torch.from_numpy(model_input(small_copy, backbone.input_size))
        expected = backbone(pixels[None].to(backbone.mean.device))[0].cpu().numpy()
        distances.append(np.linalg.norm(expected - encoder.embed([small_copy])[0]))
    return float(np.max(distances, initial=0.0))
