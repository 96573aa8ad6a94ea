"""The PyTorch copy of a backbone: a frozen trunk, and a tail that AGOE trains.

An adapted backbone runs the trained tail beside the starting one, and adds their embeddings. Alone,
a trained tail knows its own sites better, but has lost some of what it needs for the next ones.
"""

import math
from collections import OrderedDict
from collections.abc import Mapping
from itertools import takewhile

import timm
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from edge_agoe.errors import Refusal
from edge_agoe.models.manifest import ADAPTED, Manifest, with_adapted_tail

_HEADS = "global_pool", "head"  # where timm's networks stop being maps


class Backbone(nn.Module):
    """Pixels from 0 to 1 in; mean- and max-pooled features out, each half of unit length."""

    mean: Tensor
    std: Tensor

    def __init__(self, manifest: Manifest, weights: Mapping[str, Tensor]) -> None:
        """`weights` has the stored names, as `weights()` returns them, and any adapted tail's."""
        super().__init__()
        self.input_size = manifest.input_size
        self.body = build_body(manifest)
        self._names = stored_names(manifest, self.body)
        timm_names = {stored: name for name, stored in self._names.items()}
        own = {name: values for name, values in weights.items() if not name.startswith(ADAPTED)}
        self.body.load_state_dict({timm_names[name]: values for name, values in own.items()})
        names, stages = zip(*_stages(self.body).items(), strict=True)
        split = names.index(manifest.first_trained)
        self._trunk, self._tail = stages[:split], stages[split:]
        for name, values in (("mean", manifest.mean), ("std", manifest.std)):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1), persistent=False)
        self.eval().requires_grad_(False)
        for module in self.stages.modules():
            if isinstance(module, nn.Conv2d):
                module.requires_grad_(True)
        is_adapted = len(own) < len(weights)
        self.second = Backbone(manifest, with_adapted_tail(weights)) if is_adapted else None

    @property
    def stages(self) -> nn.Sequential:
        """The tail's."""
        return nn.Sequential(*self._tail).train(self._tail[0].training)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.embed(self.trunk(pixels))

    def embed(self, maps: Tensor) -> Tensor:
        if self.second is None:
            return self.tail(maps)
        return math.sqrt(2) * functional.normalize(self.tail(maps) + self.second.tail(maps))

    def trunk(self, pixels: Tensor) -> Tensor:
        maps = (pixels - self.mean) / self.std
        for stage in self._trunk:
            maps = stage(maps)
        return maps

    def tail(self, maps: Tensor) -> Tensor:
        for stage in self._tail:
            maps = stage(maps)
        # The maximum notices a small animal that the mean would drown in background.
        pooled = (maps.mean(dim=(2, 3)), maps.amax(dim=(2, 3)))
        return torch.cat([functional.normalize(half, dim=1) for half in pooled], dim=1)

    def weights(self) -> dict[str, Tensor]:
        return {self._names[name]: values for name, values in self.body.state_dict().items()}

    def trained(self) -> dict[str, nn.Parameter]:
        params = self.body.named_parameters()
        return {self._names[name]: param for name, param in params if param.requires_grad}

    def adapted(self) -> dict[str, Tensor]:
        """The trained weights, and the statistics of the tail's batch norms."""
        own = {id(each) for each in self.stages.buffers() if each.ndim}
        statistics = {self._names[n]: b for n, b in self.body.named_buffers() if id(b) in own}
        return {**self.trained(), **statistics}

    def as_adapted_tail(self) -> dict[str, Tensor]:
        """Its weights fit float16, so they travel exactly in half the bytes."""
        rounded = {name: param.detach().half().float() for name, param in self.trained().items()}
        return {ADAPTED + name: values for name, values in (self.adapted() | rounded).items()}


def build_body(manifest: Manifest) -> nn.Sequential:
    """timm's network up to its pooling, under timm's names."""
    if not timm.is_model(manifest.timm_model):
        raise Refusal(f"timm has no {manifest.timm_model}. Correct the manifest, or upgrade timm.")
    network = timm.create_model(manifest.timm_model, exportable=True)
    children = takewhile(lambda child: child[0] not in _HEADS, network.named_children())
    body = nn.Sequential(OrderedDict(children))
    if manifest.first_trained not in _stages(body) or any(True for _ in network.parameters(False)):
        raise Refusal(
            f"{manifest.timm_model} must be a chain of convolutional stages, and first_trained one "
            f"of {', '.join(_stages(body))}. Correct the manifest."
        )
    return body


def stored_names(manifest: Manifest, body: nn.Module) -> dict[str, str]:
    """For each of timm's names of a tensor, the one that files and other stations use."""
    names = list(body.state_dict())
    if not manifest.torchvision_names:
        return {name: name for name in names}
    if manifest.architecture not in torchvision.models.list_models():
        raise Refusal(f"torchvision has no {manifest.architecture}. Correct the manifest.")
    with torch.device("meta"):  # both libraries list the same tensors in the same order
        theirs = torchvision.models.get_model(manifest.architecture).state_dict()
    return dict(zip(names, theirs, strict=False))  # which leaves out torchvision's classifier


def _stages(body: nn.Module) -> dict[str, nn.Module]:
    """A child that is only a list of stages, such as `blocks`, becomes `blocks.0` and so on."""
    stages: dict[str, nn.Module] = {}
    for name, child in body.named_children():
        if isinstance(child, nn.Sequential) and not name[-1].isdigit():
            stages |= {f"{name}.{number}": part for number, part in child.named_children()}
        else:
            stages[name] = child
    return stages
