"""ResNet-50 (He et al. 2016) up to its last map, from tensors under timm's names."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from edge_agoe.models.architectures import eight_bits

_BLOCKS = 3, 4, 6, 3
_EPSILON = 1e-5
# Real frames reach up to three times a drawn sample's largest values, but seldom.
_HEADROOM = 2.0

Maps = tuple[Tensor, float]  # with the size of their steps, once they are rounded


class Resnet50:
    def __init__(self, tensors: Mapping[str, Tensor], sample: Tensor | None = None) -> None:
        """With a `sample` input, it runs in 8 bits, in ranges that suit that."""
        self._layers, self._largest, self._is_rounded = {}, dict[str, float](), False
        for name in (n.removesuffix(".weight") for n, each in tensors.items() if each.ndim == 4):
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            scale = tensors[f"{norm}.weight"] / (tensors[f"{norm}.running_var"] + _EPSILON).sqrt()
            bias = tensors[f"{norm}.bias"] - scale * tensors[f"{norm}.running_mean"]
            self._layers[name] = tensors[f"{name}.weight"] * scale.view(-1, 1, 1, 1), bias
        if sample is not None:
            self(sample)
            self._is_rounded = True

    def __call__(self, pixels: Tensor) -> Tensor:
        stem = functional.conv2d(pixels, *self._layers["conv1"], stride=2, padding=3).relu()
        maps = self._rounded("conv1", functional.max_pool2d(stem, 3, 2, 1))
        for stage, blocks in enumerate(_BLOCKS, 1):
            for number in range(blocks):
                block, stride = f"layer{stage}.{number}", 2 if stage > 1 and not number else 1
                inner = self._convolve(f"{block}.conv1", maps)
                inner = self._convolve(f"{block}.conv2", inner, stride)
                inner = self._convolve(f"{block}.conv3", inner, is_linear=True)
                if not number:
                    maps = self._convolve(f"{block}.downsample.0", maps, stride, is_linear=True)
                maps = self._rounded(block, (inner[0] + maps[0]).relu())
        return maps[0]

    def _convolve(self, name: str, maps: Maps, stride: int = 1, *, is_linear: bool = False) -> Maps:
        (values, step), layer = maps, self._layers[name]
        padding = int(layer[0].shape[-1]) // 2
        if self._is_rounded:
            layer = eight_bits.convolution(*layer, step)
        values = functional.conv2d(values, *layer, stride, padding)
        return self._rounded(name, values if is_linear else values.relu(), signed=is_linear)

    def _rounded(self, name: str, values: Tensor, *, signed: bool = False) -> Maps:
        if self._is_rounded:
            step = _HEADROOM * self._largest[name] / (127 if signed else 255)
            return eight_bits.rounded(values, (step, 128 * signed)), step
        if not torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            self._largest[name] = float(values.abs().max())
        return values, 0
