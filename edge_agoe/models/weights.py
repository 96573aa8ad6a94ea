"""Starting weights, from a file or the Hugging Face hub, under timm's or torchvision's names."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from edge_agoe.errors import Refusal
from edge_agoe.models.backbone import build_body, stored_names
from edge_agoe.models.manifest import Manifest, manifest_of, registry
from edge_agoe.models.model_files import download_backbone, is_safetensors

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


def download_weights(architecture: str = "") -> StartingWeights:
    """With no `architecture`, the first default that the hub provides."""
    defaults = [each for each in registry().values() if each.default_rank]
    manifest, file = download_backbone([manifest_of(architecture)] if architecture else defaults)
    return replace(read_weights(file, manifest.architecture), source=manifest.hub_repository)


def read_weights(path: Path, architecture: str = "") -> StartingWeights:
    """With no `architecture`, the backbone is the first one that the file's tensors fit."""
    manifests = [manifest_of(architecture)] if architecture else list(registry().values())
    given, failures = _load(path), []
    for manifest in manifests:
        tensors, problems = _fit(manifest, given)
        if not problems:
            return StartingWeights(manifest, tensors, path.name)
        failures.append(
            (len(problems) / len(tensors), f"for {manifest.architecture}, {problems[0]}")
        )
    raise Refusal(
        f"{path} does not hold the weights of a known backbone: {min(failures)[1]}. Give --weights "
        f"a file of {' or '.join(each.architecture for each in manifests)}."
    )


def _fit(manifest: Manifest, given: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], list[str]]:
    """The body's tensors under their stored names, and what is wrong with them."""
    body = build_body(manifest)
    names = stored_names(manifest, body)
    given = {names.get(name, name): tensor for name, tensor in given.items()}
    tensors = {names[name]: blank for name, blank in body.state_dict().items()}
    problems = []
    for name, blank in tensors.items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in given:
            problems.append(f"{name} is missing")
        elif given[name].shape != blank.shape:
            problems.append(f"{name} has the shape {list(given[name].shape)}")
        elif not given[name].isfinite().all():
            problems.append(f"{name} is not finite")
        else:
            tensors[name] = given[name].float()
    # A deeper network of the same family may hold every one of these tensors, and more.
    parts = tuple({f"{name.partition('.')[0]}." for name in tensors})
    extra = (name for name in given if name.startswith(parts) and name not in tensors)
    return tensors, problems + [
        f"{name} is not expected" for name in extra if name.endswith("weight")
    ]


def _load(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file:
            start = file.read(9)
            file.seek(0)
            loaded: Any = (
                safetensors.torch.load(file.read())
                if is_safetensors(start)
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
