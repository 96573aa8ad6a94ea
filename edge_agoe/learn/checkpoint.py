"""Weights and checkpoints as safetensors. Nothing that a station stores is ever unpickled."""

import json
from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor

from edge_agoe.errors import Refusal
from edge_agoe.models.backbone import Backbone
from edge_agoe.online.agoe import AGOE

VERSION = 3
_STATE = "owner", "gradient_sum"


def pack(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    )


def unpack(data: bytes) -> dict[str, Tensor]:
    return safetensors.torch.load(data)


def save_checkpoint(backbone: Backbone, optimizer: AGOE) -> bytes:
    """The trained weights, the optimizer's tensors for each, and its scalars as JSON."""
    state = optimizer.state_dict()
    header = json.dumps({"version": VERSION, "param_groups": state["param_groups"]})
    tensors = {"header": torch.frombuffer(bytearray(header, "ascii"), dtype=torch.uint8)}
    for index, (name, param) in enumerate(backbone.trained().items()):
        tensors[f"weight/{name}"] = param
        tensors |= {f"{kind}/{name}": value for kind, value in state["state"][index].items()}
    return pack(tensors)


@torch.no_grad()
def load_checkpoint(data: bytes, backbone: Backbone, optimizer: AGOE) -> None:
    """An earlier format gives its weights alone, and the optimizer starts afresh."""
    tensors = unpack(data)
    header = json.loads(tensors["header"].numpy().tobytes())
    if header["version"] > VERSION:
        raise Refusal(
            f"The checkpoint has format {header['version']}, and this edge-agoe reads up to "
            f"{VERSION}. Upgrade edge-agoe."
        )
    trained = backbone.trained()
    for name, param in trained.items():
        param.copy_(tensors[f"weight/{name}"])
    if header["version"] == VERSION:
        state = ({kind: tensors[f"{kind}/{name}"] for kind in _STATE} for name in trained)
        optimizer.load_state_dict(header | {"state": dict(enumerate(state))})
