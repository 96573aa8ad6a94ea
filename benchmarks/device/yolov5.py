"""YOLOv5's network with random weights, to time MegaDetector's. Batch norm is folded in."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_OUTPUTS = 3 * (5 + 3)  # for each cell: three anchors, each with a box, objectness and 3 classes


def _unit(inputs: int, outputs: int, side: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2), nn.SiLU(True))


class _Csp(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int, *, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.deep, self.shallow = _unit(inputs, half), _unit(inputs, half)
        pairs = (nn.Sequential(_unit(half, half), _unit(half, half, 3)) for _ in range(depth))
        self.blocks, self.joined = nn.ModuleList(pairs), _unit(outputs, outputs)

    def forward(self, maps: Tensor) -> Tensor:
        deep = self.deep(maps)
        for block in self.blocks:
            deep = deep + block(deep) if self.residual else block(deep)
        joined: Tensor = self.joined(torch.cat([deep, self.shallow(maps)], 1))
        return joined


class Yolov5(nn.Module):
    """`widths` are the stem's and each stage's. `depth` is the blocks of the shallowest stage."""

    def __init__(self, widths: tuple[int, ...], depth: int) -> None:
        super().__init__()
        stem, *stages = widths
        depths = [depth, 2 * depth, 3 * depth, *[depth] * (len(stages) - 3)]
        self.stem = _unit(3, stem, 6, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(_unit(before, width, 3, 2), _Csp(width, width, blocks, residual=True))
            for before, width, blocks in zip(widths, stages, depths, strict=False)
        )
        last, pairs = stages[-1], list(pairwise(stages[1:]))
        self.pool_in, self.pool_out = _unit(last, last // 2), _unit(2 * last, last)
        self.lateral = nn.ModuleList(_unit(coarse, fine) for fine, coarse in pairs)
        self.upwards = nn.ModuleList(_Csp(2 * fine, fine, depth) for fine, _ in pairs)
        self.strided = nn.ModuleList(_unit(fine, fine, 3, 2) for fine, _ in pairs)
        self.downwards = nn.ModuleList(_Csp(2 * fine, coarse, depth) for fine, coarse in pairs)
        self.heads = nn.ModuleList(nn.Conv2d(width, _OUTPUTS, 1) for width in stages[1:])

    def forward(self, pixels: Tensor) -> Tensor:
        maps, levels, laterals = self.stem(pixels), [], list[Tensor]()
        for stage in self.stages:
            levels.append(maps := stage(maps))
        pooled = [self.pool_in(maps)]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        maps = self.pool_out(torch.cat(pooled, 1))
        for n in reversed(range(len(self.lateral))):
            laterals.insert(0, self.lateral[n](maps))
            larger = functional.interpolate(laterals[0], scale_factor=2)
            maps = self.upwards[n](torch.cat([larger, levels[n + 1]], 1))
        outputs = [self.heads[0](maps)]
        for n, lateral in enumerate(laterals):
            maps = self.downwards[n](torch.cat([self.strided[n](maps), lateral], 1))
            outputs.append(self.heads[n + 1](maps))
        return torch.cat([each.flatten(2).sigmoid() for each in outputs], 2)


def small() -> Yolov5:
    """YOLOv5s, as in MegaDetector v1000-spruce: 7.0 million parameters."""
    return Yolov5((32, 64, 128, 256, 512), 1)


def extra_large() -> Yolov5:
    """YOLOv5x6, as in MegaDetector v5a: 140 million parameters."""
    return Yolov5((80, 160, 320, 640, 960, 1280), 4)
