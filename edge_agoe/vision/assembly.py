"""A backbone from another machine. Only its numbers are taken: no graph and no pickle."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch

from edge_agoe.errors import Refusal
from edge_agoe.vision.backbone import Backbone
from edge_agoe.vision.conversion import disagreement, to_onnx
from edge_agoe.vision.manifest import Manifest
from edge_agoe.vision.onnx_encoder import OnnxEncoder, sample_image


@dataclass(frozen=True)
class Assembled:
    backbone: Backbone
    onnx: bytes
    width: int  # of its embedding
    disagreement: float  # between ONNX Runtime and PyTorch


@torch.no_grad()
def assemble(manifest: Manifest, base: bytes, tensors: Mapping[str, bytes]) -> Assembled:
    """`base` holds the starting weights, and each of `tensors` a trained one, as safetensors."""
    try:
        backbone = Backbone(manifest, safetensors.torch.load(base))
        trained = backbone.trained()
        for name, data in tensors.items():
            tensor = safetensors.torch.load(data)[name]
            if tensor.shape != trained[name].shape:
                raise KeyError(name)
            trained[name].copy_(tensor)
    except (safetensors.SafetensorError, KeyError, RuntimeError, ValueError) as error:
        raise Refusal(f"Its weights are not those of {manifest.architecture}.") from error
    if not all(tensor.isfinite().all() for tensor in backbone.weights().values()):
        raise Refusal("Its weights are not finite.")
    onnx, sample = to_onnx(backbone), sample_image()
    encoder = OnnxEncoder(onnx, "cpu")
    (embedding,) = encoder.embed([sample])
    if not np.isfinite(embedding).all():
        raise Refusal("Its embeddings are not finite.")
    return Assembled(backbone, onnx, len(embedding), disagreement(backbone, encoder, [sample]))
