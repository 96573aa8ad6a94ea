"""Layers that round to 8 bits, exported so that ONNX Runtime's CPU provider runs them in integers.

No images are at hand when a checkpoint is converted. So a convolution's ranges are fixed, and suit
what comes out of batch norm, apart from a network's first few layers.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# The size of a step, and the step that is zero. That is -7 to 13.4 before SiLU. After it, the
# range starts at -1.1, to hold a residual sum of four.
_BEFORE_SILU, _SIGMOID, _AFTER_SILU = (0.08, 88), (1 / 256, 0), (0.0556, 20)
_SIGNED = 1 / 127, 128
# Without VNNI, an x86 adds pairs of products in 16 bits, which a weight of 127 could overflow.
_LARGEST_WEIGHT = 63


def convolution(weight: Tensor, bias: Tensor, input_step: float) -> tuple[Tensor, Tensor]:
    """Its weight and bias. NumPy rounds them, so that an export records only the results."""
    weights, biases = weight.numpy(), bias.numpy()
    # The floor keeps a dead channel's bias within 32 bits.
    steps = np.abs(weights).max(axis=(1, 2, 3)).clip(min=1e-3) / _LARGEST_WEIGHT
    of_bias = steps * np.float32(input_step)
    pairs = (
        ((weights / steps.reshape(-1, 1, 1, 1)).round().astype(np.int8), steps),
        ((biases / of_bias).round().astype(np.int32), of_bias),
    )
    weight, bias = (_Dequantise.apply(*map(torch.from_numpy, pair), 0) for pair in pairs)
    return weight, bias


def convolve_with_silu(
    maps: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int
) -> Tensor:
    layer = convolution(weight, bias, _AFTER_SILU[0])
    maps = rounded(functional.conv2d(rounded(maps), *layer, stride, padding), _BEFORE_SILU)
    return rounded(maps * rounded(maps.sigmoid(), _SIGMOID))


class Linear:
    """Each token gets its own range, as a transformer has a few that are far larger than most."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        steps = weight.abs().amax(dim=1).clamp(min=1e-6) / _LARGEST_WEIGHT
        self._weight, self._bias = ((weight.T / steps).round().to(torch.int8), steps), bias

    def __call__(self, tokens: Tensor) -> Tensor:
        largest = tokens.abs().amax(dim=-1, keepdim=True) + 1e-6
        products: Tensor = rounded(tokens / largest, _SIGNED) @ _Dequantise.apply(*self._weight, 1)
        return products * largest + self._bias


def rounded(maps: Tensor, grid: tuple[float, int] = _AFTER_SILU) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(maps, *grid, 0, 255)


class _Dequantise(torch.autograd.Function):
    """Whole numbers times a step for each row. PyTorch's own would leave floats in the file."""

    @staticmethod
    def forward(context: Any, whole: Tensor, steps: Tensor, axis: int) -> Tensor:
        return (whole.transpose(axis, -1) * steps).transpose(axis, -1)

    @staticmethod
    def symbolic(graph: Any, whole: Any, steps: Any, axis: int) -> Any:
        return graph.op("DequantizeLinear", whole, steps, axis_i=axis)
