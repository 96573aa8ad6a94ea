"""Real ONNX teachers and people detectors that go by colour."""

from functools import cache

import numpy as np
import torch

from edge_agoe.models.conversion import export
from edge_agoe.models.image_text_files import with_vectors
from edge_agoe.models.onnx_detector import PADDING
from edge_agoe.models.onnx_files import with_metadata
from tests.detectors import SIDE, Colourful

COLOURS = {"red": (1, 0, 0), "green": (0, 0.5, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}


class Nearest(torch.nn.Module):
    """A logit for each of the colours, by how near the picture's mean is to it."""

    def __init__(self, sharpness, softmax, channels_last):
        super().__init__()
        self.sharpness, self.softmax, self.channels_last = sharpness, softmax, channels_last

    def forward(self, pixels):
        mean = (pixels - 0.2).mean((1, 2) if self.channels_last else (2, 3)) / 0.6
        distances = (mean[:, None] - torch.tensor([*COLOURS.values()])).square().sum(2)
        logits = -self.sharpness * distances
        return logits.softmax(1) if self.softmax else logits


@cache
def teacher_file(sharpness=20, *, softmax=False, channels_last=False):
    shape = (1, 32, 32, 3) if channels_last else (1, 3, 32, 32)
    return export(Nearest(sharpness, softmax, channels_last), shape, "logits")


@cache
def image_text_file():
    """A name's vector points to its colour. No frame has a blue deer."""
    vectors = {
        f"{name} deer": row.tobytes()
        for name, row in zip(COLOURS, np.eye(4, dtype="<f2"), strict=True)
    }
    return with_vectors(teacher_file(softmax=True), vectors)


class Noise(torch.nn.Module):
    def forward(self, pixels):
        return (1e4 * (pixels - 0.5).flatten(1)[:, :64]).sin()


@cache
def useless_teacher():
    return export(Noise(), (1, 3, 32, 32), "logits")


class OneClass(Colourful):
    def forward(self, pixels):
        boxes = super().forward(pixels)
        score = boxes[:, 4:].sum(1, keepdim=True)
        return torch.cat([boxes[:, :4], score, 0 * score, 0 * score], 1)


@cache
def one_class_detector():
    """It calls a person an animal."""
    onnx = export(OneClass("v8", 0.9), (1, 3, SIDE, SIDE), "output0")
    return with_metadata(onnx, {PADDING: "corner"})
