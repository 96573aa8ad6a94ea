"""A detector and a teacher that take no time, so that a run is spent on the station's own work."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agoe.models.conversion import export

_SIDE = 32


class _BrightCells(nn.Module):
    """In YOLOv8's layout: each quarter of the input is a box, scored by its brightness."""

    def forward(self, pixels: Tensor) -> Tensor:
        half = _SIDE // 2
        brightness = functional.avg_pool2d(pixels.mean(1, keepdim=True), half).flatten(2)
        boxes = [(x + half / 2, y + half / 2, half, half) for y in (0, half) for x in (0, half)]
        scores = (30 * (brightness - 0.45)).sigmoid()
        return torch.cat([torch.tensor(boxes).T[None], scores, 0 * scores, 0 * scores], 1)


class _Colour(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.mean((2, 3)) - 0.4


def write_models(folder: Path) -> dict[str, str]:
    """Returns the settings that name them."""
    settings = {}
    for role, network in (("detector", _BrightCells()), ("teacher", _Colour())):
        settings[role] = str(path := folder / f"{role}.onnx")
        path.write_bytes(export(network, (1, 3, _SIDE, _SIDE), "output"))
    return settings
