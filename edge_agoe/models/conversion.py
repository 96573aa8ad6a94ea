"""From the PyTorch copy to one ONNX file, and the check that the two agree."""

import copy
import io
import warnings
from collections.abc import Iterable

import numpy as np
import torch

from edge_agoe.models.backbone import Backbone
from edge_agoe.models.network import Values
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.models.onnx_files import OPSET
from edge_agoe.vision.decode import IMAGENET_MEAN, IMAGENET_STD, model_input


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


@torch.no_grad()
def embedding_of(backbone: Backbone, small_copy: bytes) -> Values:
    pixels = torch.from_numpy(model_input(small_copy, backbone.input_size))
    embedding: Values = backbone(pixels[None].to(backbone.mean.device))[0].cpu().numpy()
    return embedding


def disagreement(backbone: Backbone, encoder: OnnxEncoder, small_copies: Iterable[bytes]) -> float:
    """The largest distance between the two embeddings of a frame; NaN if any is not finite."""
    pairs = ((embedding_of(backbone, each), encoder.embed([each])[0]) for each in small_copies)
    return float(np.max([np.linalg.norm(ours - theirs) for ours, theirs in pairs], initial=0.0))
