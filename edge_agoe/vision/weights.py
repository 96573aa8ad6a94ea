"""Starting weights, from a file or the Hugging Face hub, under timm's or torchvision's names."""

import logging
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from edge_agoe.errors import Refusal
from edge_agoe.vision.backbone import build_body
from edge_agoe.vision.manifest import ARCHITECTURES, Manifest

log = logging.getLogger(__name__)

# timm groups MobileNetV2's blocks into stages; these are their places in torchvision's one list.
_STAGE_STARTS = (1, 2, 4, 7, 11, 14, 17)
_ENDS = {"conv_stem": "0.0", "bn1": "0.1", "conv_head": "18.0", "bn2": "18.1"}
_FIRST_BLOCK = {"conv_dw": "0.0", "bn1": "0.1", "conv_pw": "1", "bn2": "2"}
_BLOCK = {
    "conv_pw": "0.0",
    "bn1": "0.1",
    "conv_dw": "1.0",
    "bn2": "1.1",
    "conv_pwl": "2",
    "bn3": "3",
}
_DAMAGE = (
    safetensors.SafetensorError,
    pickle.UnpicklingError,
    RuntimeError,
    EOFError,
    LookupError,
    ValueError,
)


@dataclass(frozen=True)
class StartingWeights:
    manifest: Manifest
    tensors: dict[str, Tensor]
    source: str


def download_weights() -> StartingWeights:
    manifests = [Manifest.shipped(architecture) for architecture in ARCHITECTURES]
    for manifest in manifests:
        try:
            file = huggingface_hub.hf_hub_download(manifest.hub_repository, "model.safetensors")
        except Exception as error:  # noqa: BLE001 - the types vary with the hub client's release
            log.debug("%s: %s", manifest.hub_repository, error)
            continue
        if manifest is not manifests[0]:
            log.warning(
                "The hub did not provide %s, so this station uses %s. For MobileNetV2, "
                "create a station with --weights FILE.",
                manifests[0].hub_repository,
                manifest.hub_repository,
            )
        return read_weights(Path(file), source=manifest.hub_repository)
    raise Refusal(
        "No starting weights: huggingface.co cannot be reached. Download model.safetensors of "
        f"{manifests[0].hub_repository} on another computer, and pass it with --weights FILE."
    )


def read_weights(path: Path, source: str | None = None) -> StartingWeights:
    tensors = _load(path)
    if "conv_stem.weight" in tensors:
        tensors = {_torchvision_name(name): tensor for name, tensor in tensors.items()}
    architecture = "resnet18" if "layer1.0.conv1.weight" in tensors else "mobilenet_v2"
    body = build_body(architecture).state_dict()
    # A deeper ResNet holds every tensor of ResNet-18, and more.
    problems = [f"{name} is not expected" for name in tensors if name.startswith("layer1.2.")]
    for name, blank in body.items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in tensors:
            problems.append(f"{name} is missing")
        elif tensors[name].shape != blank.shape:
            problems.append(f"{name} has the shape {list(tensors[name].shape)}")
        elif not tensors[name].isfinite().all():
            problems.append(f"{name} is not finite")
        else:
            body[name] = tensors[name].float()
    if problems:
        raise Refusal(
            f"{path} does not hold MobileNetV2 or ResNet-18 weights: {problems[0]}. Give --weights "
            "a file with timm's or torchvision's names."
        )
    return StartingWeights(Manifest.shipped(architecture), body, source or path.name)


def _load(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
            file.seek(0)
            loaded: Any = (
                safetensors.torch.load(file.read())
                if is_safetensors
                else torch.load(file, map_location="cpu", weights_only=True)
            )
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check --weights.") from error
    except _DAMAGE as error:
        raise Refusal(
            f"{path} is not a whole safetensors or weights-only torch file. Check --weights."
        ) from error
    tensors = loaded.get("state_dict", loaded) if isinstance(loaded, Mapping) else {}
    return {str(name): value for name, value in tensors.items() if isinstance(value, Tensor)}


def _torchvision_name(timm_name: str) -> str:
    layer, _, tensor = timm_name.rpartition(".")
    if layer in _ENDS:
        return f"features.{_ENDS[layer]}.{tensor}"
    if match := re.fullmatch(r"blocks\.([0-6])\.(\d+)\.(\w+)", layer):
        stage, block, part = int(match[1]), int(match[2]), match[3]
        place = (_BLOCK if stage else _FIRST_BLOCK).get(part)
        return f"features.{_STAGE_STARTS[stage] + block}.conv.{place}.{tensor}"
    return timm_name
