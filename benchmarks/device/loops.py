"""The loops that one would write with Pillow and PyTorch. Each step takes a file's path."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from PIL import Image
from torch import Tensor

from benchmarks.device.yolov5 import Yolov5
from edge_agoe.models.backbone import Backbone
from edge_agoe.models.detector import FAINT
from edge_agoe.vision.crops import crop_input_size

Step = Callable[[Path], object]

_SPECIESNET_SIDE, _SPECIESNET_CLASSES = 480, 2498
_YOLOX_SIZE = 512, 384


def pixels(image: Image.Image, width: int, height: int) -> Tensor:
    small = image.resize((width, height), Image.Resampling.BILINEAR)
    planes: Tensor = torchvision.transforms.functional.to_tensor(small)
    return planes[None]


def opened(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")


def classifying(backbone: Backbone, side: int) -> Step:
    return lambda path: backbone(pixels(opened(path), side, side))


def detecting(yolox: torch.nn.Module, backbone: Backbone) -> Step:
    """The station's two networks. The crop is cut only where the station would cut one."""
    side, crop_side = backbone.input_size, crop_input_size(backbone.input_size)

    def step(path: Path) -> None:
        image = opened(path)
        (cells,) = yolox(pixels(image, *_YOLOX_SIZE))
        backbone(pixels(image, side, side))
        x, y, width, height, score, *_ = cells[:, cells[4].argmax()].tolist()
        if score >= FAINT:
            half, scale = max(width, height, 2) / 2, image.width / _YOLOX_SIZE[0]
            left, top, right, bottom = (scale * e for e in (x - half, y - half, x + half, y + half))
            backbone(pixels(image.crop((left, top, right, bottom)), crop_side, crop_side))

    return step


def with_speciesnet(detector: Yolov5, side: int) -> Step:
    """With random weights there is no true box, so the frame's middle stands for it.

    The detector's input is padded to its stride and no further, as MegaDetector's is.
    """
    classifier = torchvision.models.efficientnet_v2_m(num_classes=_SPECIESNET_CLASSES).eval()
    stride = 2 ** (1 + len(detector.stages))

    def step(path: Path) -> None:
        image = opened(path)
        size = (stride * math.ceil(side * each / max(image.size) / stride) for each in image.size)
        detector(pixels(image, *size))
        x, y = image.width // 4, image.height // 4
        classifier(pixels(image.crop((x, y, 3 * x, 3 * y)), _SPECIESNET_SIDE, _SPECIESNET_SIDE))

    return step
