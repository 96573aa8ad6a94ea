"""Starting weights, from a file that has them under timm's or torchvision's names."""

import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from edge_agoe.errors import Refusal
from edge_agoe.models.backbone import build_body, stored_names
from edge_agoe.models.manifest import Manifest, manifest_of, registry
from edge_agoe.models.model_files import is_safetensors, model_file

_DAMAGE = (
    *(safetensors.SafetensorError, pickle.UnpicklingError),
    *(RuntimeError, EOFError, LookupError, ValueError),
)


@dataclass(frozen=True)
class StartingWeights:
    manifest: Manifest
    tensors: dict[str, Tensor]


def read_weights(path: Path, architecture: str = "") -> StartingWeights:
    """With no `architecture`, the backbone is the first one that the file's tensors fit."""
    manifests = [manifest_of(architecture)] if architecture else list(registry().values())
    with model_file(path, "weights") as data:
        given, failures = _load(data), []
    for manifest in manifests:
        tensors, problems = _fit(manifest, given)
        if not problems:
            return StartingWeights(manifest, tensors)
        share = len(problems) / len(tensors)
        failures.append((share, f"for {manifest.architecture}, {problems[0]}"))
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
    return tensors, problems + [f"{n} is not expected" for n in extra if n.endswith("weight")]


def _load(data: bytes) -> dict[str, Tensor]:
    try:
        loaded: Any = (
            safetensors.torch.load(data)
            if is_safetensors(data)
            else torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        )
    except _DAMAGE as error:
        raise Refusal("It is not a whole safetensors or weights-only torch file.") from error
    tensors = loaded.get("state_dict", loaded) if isinstance(loaded, Mapping) else {}
    return {str(name): value for name, value in tensors.items() if isinstance(value, Tensor)}
