"""Weights and checkpoints as safetensors. Nothing that a station stores is ever unpickled."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from edge_agoe.errors import Refusal
from edge_agoe.models.backbone import Backbone
from edge_agoe.online.agoe import AGOE

VERSION = 4
_STATE = "owner", "gradient_sum"


@dataclass
class RunState:
    backbone: Backbone
    average: Backbone  # of its weights over the steps, with batch norm's statistics to match
    optimizer: AGOE
    heads: dict[str, Tensor] = field(default_factory=dict)  # `Objective`'s
    steps: int = 0


def pack(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    )


def unpack(data: bytes) -> dict[str, Tensor]:
    return safetensors.torch.load(data)


def save_checkpoint(run: RunState) -> bytes:
    """Its tensors, and its scalars as JSON."""
    state = run.optimizer.state_dict()
    header = json.dumps({"version": VERSION, "param_groups": state["param_groups"]})
    tensors = {"header": torch.frombuffer(bytearray(header, "ascii"), dtype=torch.uint8)}
    for index, (name, param) in enumerate(run.backbone.trained().items()):
        tensors[f"weight/{name}"] = param
        tensors |= {f"{kind}/{name}": value for kind, value in state["state"][index].items()}
    for kind, each in ("average", run.average.adapted()), ("head", run.heads):
        tensors |= {f"{kind}/{name}": value for name, value in each.items()}
    return pack(tensors)


@torch.no_grad()
def load_checkpoint(data: bytes, run: RunState) -> None:
    """An earlier format gives its weights alone, and the optimizer starts afresh."""
    tensors = unpack(data)
    header = json.loads(tensors["header"].numpy().tobytes())
    if header["version"] > VERSION:
        raise Refusal(
            f"The checkpoint has format {header['version']}, and this edge-agoe reads up to "
            f"{VERSION}. Upgrade edge-agoe."
        )
    trained, is_current = run.backbone.trained(), header["version"] == VERSION
    for name, param in trained.items():
        param.copy_(tensors[f"weight/{name}"])
    for name, values in (run.average.adapted() if is_current else run.average.trained()).items():
        values.copy_(tensors[f"{'average' if is_current else 'weight'}/{name}"])
    if is_current:
        state = ({kind: tensors[f"{kind}/{name}"] for kind in _STATE} for name in trained)
        run.optimizer.load_state_dict(header | {"state": dict(enumerate(state))})
        run.heads |= {n[5:]: each.clone() for n, each in tensors.items() if n.startswith("head/")}
        run.steps = header["param_groups"][0]["step"]
