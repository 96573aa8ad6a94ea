"""A backbone from its weights, with PyTorch or without. No graph or pickle comes from elsewhere."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from edge_agoe.errors import Refusal
from edge_agoe.models.architectures import mobilenet
from edge_agoe.models.downloads import NotProvided, from_hub
from edge_agoe.models.manifest import ADAPTED, Manifest, manifest_of, registry
from edge_agoe.models.model_files import HAS_TORCH, model_file
from edge_agoe.models.network import Values
from edge_agoe.models.onnx_encoder import OnnxEncoder, sample_image

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    manifest: Manifest
    weights: bytes  # as safetensors
    source: str


@dataclass(frozen=True)
class Assembled:
    trained: bytes  # the tensors that AGOE adapts, as safetensors
    onnx: bytes
    width: int  # of its embedding
    disagreement: float  # between ONNX Runtime and PyTorch, or 0 where there is no PyTorch


def read_start(path: Path | None, architecture: str = "") -> Start:
    """With no `path`, the weights are downloaded."""
    if not HAS_TORCH:
        architecture = _buildable(manifest_of(architecture or mobilenet.ARCHITECTURE)).architecture
    if path:
        source = path.name
    else:
        manifest, path = _download(architecture)
        architecture, source = manifest.architecture, manifest.hub_repository
    if HAS_TORCH:
        from edge_agoe.models.weights import read_weights

        read = read_weights(path, architecture)
        tensors = {name: each.contiguous().numpy() for name, each in read.tensors.items()}
        return Start(read.manifest, safetensors.numpy.save(tensors), source)
    with model_file(path, "weights") as data:
        weights = safetensors.numpy.save(mobilenet.as_stored(mobilenet.load(data)))
    return Start(manifest_of(architecture), weights, source)


def _download(architecture: str) -> tuple[Manifest, Path]:
    """A station keeps its backbone for good, so no passing fault leads to the second default."""
    defaults = [each for each in registry().values() if each.default_rank]
    *preferred, last = manifests = [manifest_of(architecture)] if architecture else defaults
    try:
        for manifest, other in zip(preferred, manifests[1:], strict=True):
            try:
                return manifest, from_hub(manifest.hub_repository)
            except NotProvided as cause:
                remedy = "For the default, create a station with --weights FILE."
                log.warning("%s Taking %s. %s", cause, other.hub_repository, remedy)
        return last, from_hub(last.hub_repository)
    except Refusal as cause:
        raise Refusal(
            f"No starting weights. {cause} You can download model.safetensors of "
            f"{manifests[0].hub_repository} on another computer, and pass it with --weights FILE."
        ) from cause


def assemble(manifest: Manifest, base: bytes, tensors: Mapping[str, bytes]) -> Assembled:
    """`base` holds the starting weights, and each of `tensors` a trained one, as safetensors."""
    try:
        weights = safetensors.numpy.load(base)
        for name, data in tensors.items():
            values = safetensors.numpy.load(data)[name]
            if values.shape != weights[name.removeprefix(ADAPTED)].shape:
                raise KeyError(name)
            weights[name] = values.astype(np.float32)
        if not all(np.isfinite(values).all() for values in weights.values()):
            raise Refusal("Its weights are not finite.")
        onnx, names, expected = (_with_torch if HAS_TORCH else _without_torch)(manifest, weights)
        if not {name.removeprefix(ADAPTED) for name in tensors} <= set(names):
            raise KeyError
    except (safetensors.SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise Refusal(f"Its weights are not those of {manifest.architecture}.") from error
    (embedding,) = OnnxEncoder(onnx, "cpu").embed([sample_image()])
    if not np.isfinite(embedding).all():
        raise Refusal("Its embeddings are not finite.")
    distance = 0.0 if expected is None else float(np.linalg.norm(embedding - expected))
    trained = safetensors.numpy.save({name: weights[name] for name in tensors})
    return Assembled(trained, onnx, len(embedding), distance)


# The ONNX file, the trained tensors' names, and PyTorch's embedding of the sample image.
_Built = tuple[bytes, list[str], Values | None]


def _with_torch(manifest: Manifest, weights: mobilenet.Tensors) -> _Built:
    import torch

    from edge_agoe.models.backbone import Backbone
    from edge_agoe.models.conversion import embedding_of, to_onnx

    backbone = Backbone(manifest, {name: torch.tensor(each) for name, each in weights.items()})
    return to_onnx(backbone), list(backbone.adapted()), embedding_of(backbone, sample_image())


def _without_torch(manifest: Manifest, weights: mobilenet.Tensors) -> _Built:
    onnx = mobilenet.to_onnx(_buildable(manifest), weights | mobilenet.as_stored(weights))
    return onnx, mobilenet.adapted_names(manifest), None


def _buildable(manifest: Manifest) -> Manifest:
    if manifest.architecture != mobilenet.ARCHITECTURE:
        raise Refusal(
            f"{manifest.architecture} needs PyTorch, which is not installed. Without it, a "
            f"station runs only {mobilenet.ARCHITECTURE}."
        )
    return manifest
