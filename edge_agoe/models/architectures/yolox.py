"""YOLOX's network as a function of a checkpoint's tensors, with its output in YOLOv8's layout."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agoe.models.architectures import eight_bits
from edge_agoe.records.boxes import KINDS

STRIDES = 8, 16, 32
_STEM = "backbone.backbone.stem.conv"
_POOLS = 5, 9, 13
_EPSILON = 1e-3  # of its batch norm
# These have values far outside the others' range. Rounding them would move scores and boxes.
_NEVER_ROUNDED = re.compile(r"backbone\.backbone\.(stem|dark2)\.|head\.reg_convs\.\d\.1")


class Yolox(nn.Module):
    """RGB from 0 to 1 in. Out comes a column for each cell: centre, size and a score by kind."""

    def __init__(self, tensors: Mapping[str, Tensor], *, quantised: bool = False) -> None:
        super().__init__()
        self._tensors = {name: values.float() for name, values in tensors.items()}
        units = (name.removesuffix(".conv.weight") for name in tensors if ".conv.weight" in name)
        self._folded = {name: self._fold(name) for name in units}
        weight, bias = self._folded[_STEM]
        self._folded[_STEM] = 255 * _without_slicing(weight), bias
        self._quantised = {n for n in self._folded if quantised and not _NEVER_ROUNDED.match(n)}

    def forward(self, pixels: Tensor) -> Tensor:
        levels = self._pyramid(*self._darknet(pixels))
        return torch.cat([self._predict(level, maps) for level, maps in enumerate(levels)], 2)

    def _darknet(self, pixels: Tensor) -> list[Tensor]:
        maps, stages = self._unit(_STEM, pixels, 2), []
        for stage in (f"backbone.backbone.dark{number}" for number in (2, 3, 4)):
            maps = self._csp(f"{stage}.1", self._unit(f"{stage}.0", maps, 2), residual=True)
            stages.append(maps)
        last = "backbone.backbone.dark5"
        maps = self._unit(f"{last}.1.conv1", self._unit(f"{last}.0", maps, 2))
        pooled = [functional.max_pool2d(maps, size, 1, size // 2) for size in _POOLS]
        maps = self._unit(f"{last}.1.conv2", torch.cat([maps, *pooled], 1))
        return [*stages[1:], self._csp(f"{last}.2", maps)]

    def _pyramid(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> list[Tensor]:
        def merged(name: str, first: Tensor, second: Tensor) -> Tensor:
            return self._csp(f"backbone.{name}", torch.cat([first, second], 1))

        coarse = self._unit("backbone.lateral_conv0", coarse)
        middle = merged("C3_p4", functional.interpolate(coarse, scale_factor=2), middle)
        middle = self._unit("backbone.reduce_conv1", middle)
        fine = merged("C3_p3", functional.interpolate(middle, scale_factor=2), fine)
        middle = merged("C3_n3", self._unit("backbone.bu_conv2", fine, 2), middle)
        return [fine, middle, merged("C3_n4", self._unit("backbone.bu_conv1", middle, 2), coarse)]

    def _predict(self, level: int, maps: Tensor) -> Tensor:
        def tower(name: str) -> Tensor:
            return self._unit(f"{name}.{level}.1", self._unit(f"{name}.{level}.0", stem))

        def output(name: str, maps: Tensor) -> Tensor:
            weight, bias = (self._tensors[f"{name}.{level}.{part}"] for part in ("weight", "bias"))
            return functional.conv2d(maps, weight, bias).flatten(2)

        stem = self._unit(f"head.stems.{level}", maps)
        place, kind = tower("head.reg_convs"), tower("head.cls_convs")
        offset, log_size = output("head.reg_preds", place).chunk(2, 1)
        cells = torch.tensor([(x, y) for y in range(maps.shape[2]) for x in range(maps.shape[3])])
        boxes = torch.cat([cells.T + offset, log_size.exp()], 1) * STRIDES[level]
        scores = (
            output("head.obj_preds", place).sigmoid() * output("head.cls_preds", kind).sigmoid()
        )
        unused = [torch.zeros_like(scores)] * (len(KINDS) - 1) if scores.shape[1] == 1 else []
        return torch.cat([boxes, scores, *unused], 1)

    def _csp(self, name: str, maps: Tensor, *, residual: bool = False) -> Tensor:
        deep, depth = self._unit(f"{name}.conv1", maps), 0
        while f"{(block := f'{name}.m.{depth}')}.conv1.conv.weight" in self._tensors:
            change = self._unit(f"{block}.conv2", self._unit(f"{block}.conv1", deep))
            deep, depth = deep + change if residual else change, depth + 1
            if residual and f"{block}.conv2" in self._quantised:  # so that the sum is of integers
                deep = eight_bits.rounded(deep)
        return self._unit(f"{name}.conv3", torch.cat([deep, self._unit(f"{name}.conv2", maps)], 1))

    def _unit(self, name: str, maps: Tensor, stride: int = 1) -> Tensor:
        """A convolution with its batch norm folded in, and SiLU."""
        weight, bias = self._folded[name]
        padding = (int(weight.shape[-1]) - 1) // 2
        if name in self._quantised:
            return eight_bits.convolve_with_silu(maps, weight, bias, stride, padding)
        return functional.silu(functional.conv2d(maps, weight, bias, stride, padding))

    def _fold(self, name: str) -> tuple[Tensor, Tensor]:
        parts = "conv.weight", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"
        weight, gain, bias, mean, variance = (self._tensors[f"{name}.{part}"] for part in parts)
        scale = gain / (variance + _EPSILON).sqrt()
        return weight * scale.view(-1, 1, 1, 1), bias - mean * scale


def _without_slicing(weight: Tensor) -> Tensor:
    """YOLOX's stem reads four interleaved slices of the image, stacked as channels.

    A kernel of twice the side and stride gives the same result from the image itself, sooner.
    """
    outputs, _, height, width = weight.shape
    by_slice = weight.view(outputs, 2, 2, 3, height, width)  # the slice's column, and then its row
    return by_slice.permute(0, 3, 4, 2, 5, 1).reshape(outputs, 3, 2 * height, 2 * width)
