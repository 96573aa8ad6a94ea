"""The unit in which each parameter tensor moves, so that one wealth fits any model's scale."""

import math
from collections.abc import Sequence
from statistics import geometric_mean

import torch
from torch import Tensor

# About that of a pretrained layer. It is for a group that starts at zero, and so has no scale.
_ORDINARY = 2.0


def units(params: Sequence[Tensor]) -> list[float]:
    """Each weight's own size. Biases, gains and zeros take the group's typical one.

    A bias that happens to start near zero would otherwise never move.
    """
    return _or_typical(params, [_size(param) for param in params])


def balanced_units(params: Sequence[Tensor]) -> list[float]:
    """A step of length 1, spread over all the elements, moves each by its tensor's typical size."""
    root = math.sqrt(sum(param.numel() for param in params))
    return _or_typical(params, [root * _root_mean_square(param) for param in params])


def balance(gradient: Tensor) -> Tensor:
    """In place, to a root mean square of 1 in each row, and then in each column."""
    axes = range(gradient.ndim)
    kept = [axis for axis in axes[:2] if gradient.shape[axis] > 1] if gradient.ndim > 1 else []
    for axis in kept or [-1]:
        others = [other for other in axes if other != axis]
        norms = torch.linalg.vector_norm(gradient, dim=others or None, keepdim=True)
        root = math.sqrt(gradient.numel() / max(norms.numel(), 1))
        gradient.div_(norms.masked_fill_(norms == 0, 1)).mul_(root)
    return gradient


def _or_typical(params: Sequence[Tensor], sizes: Sequence[float]) -> list[float]:
    own = [size if param.ndim > 1 else 0.0 for param, size in zip(params, sizes, strict=True)]
    known = [size for size in own if size] or [size for size in sizes if size] or [_ORDINARY]
    return [size or geometric_mean(known) for size in own]


def _size(param: Tensor) -> float:
    """The spectral norm of a random matrix of this shape and root mean square.

    A gradient has low rank, so a move of a tenth of this changes a layer by about a tenth,
    however wide the layer is.
    """
    if not param.numel():
        return 0.0
    rows = len(param) if param.ndim else 1
    return _root_mean_square(param) * (math.sqrt(rows) + math.sqrt(param.numel() / rows))


def _root_mean_square(param: Tensor) -> float:
    return float(param.detach().double().norm()) / math.sqrt(max(param.numel(), 1))
