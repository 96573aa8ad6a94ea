"""The detectors and the teacher as their makers publish them, converted to ONNX with PyTorch."""

import io
import json
import pickle

import safetensors.torch
import torch

from edge_agoe.errors import Refusal
from edge_agoe.models.architectures.detr import Detr
from edge_agoe.models.architectures.dinov2 import CROP_SIZE, FRAME_SIZE, Dinov2
from edge_agoe.models.architectures.yolox import Yolox
from edge_agoe.models.conversion import export
from edge_agoe.models.onnx_detector import EIGHT_BITS, PADDING
from edge_agoe.models.onnx_files import with_metadata
from edge_agoe.models.onnx_teacher import SIZES

# The size of a small copy. The checkpoint was trained at 640, but does no better there.
_YOLOX_SHAPE = 1, 3, 384, 512
# A larger input takes twice the time, and finds only people under a fifth of the frame's height.
_DETR_SHAPE = 1, 3, 288, 384
_NOT_YOLOX = (
    *(pickle.UnpicklingError, EOFError, RuntimeError),
    *(ValueError, AttributeError, LookupError, TypeError),
)


def from_yolox(checkpoint: bytes, *, quantised: bool = False) -> bytes:
    try:
        tensors = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)["model"]
        model = export(Yolox(tensors, quantised=quantised), _YOLOX_SHAPE, "detections")
    except _NOT_YOLOX as error:
        raise Refusal(
            "It is not a YOLOX checkpoint such as MegadetectorLite's. Export any other "
            "MegaDetector to ONNX first."
        ) from error
    return with_metadata(model, {PADDING: "corner"} | ({EIGHT_BITS: "yes"} if quantised else {}))


def from_detr(data: bytes) -> bytes:
    try:
        return export(Detr(_tensors_in(data)), _DETR_SHAPE, "detections")
    except (KeyError, RuntimeError) as error:
        raise Refusal("Its tensors are not those of facebook/detr-resnet-50.") from error


def from_dinov2(data: bytes) -> bytes:
    try:
        network = Dinov2(_tensors_in(data))
        model = export(network, (1, 3, FRAME_SIZE, FRAME_SIZE), "embedding", any_size=True)
    except (KeyError, RuntimeError, ZeroDivisionError) as error:
        raise Refusal(
            "Its tensors are not those of a DINOv2 such as facebook/dinov2-small. Export any "
            "other model to ONNX first."
        ) from error
    return with_metadata(model, {SIZES: json.dumps([FRAME_SIZE, CROP_SIZE])})


def _tensors_in(data: bytes) -> dict[str, torch.Tensor]:
    try:
        return {name: values.float() for name, values in safetensors.torch.load(data).items()}
    except (safetensors.SafetensorError, KeyError) as error:
        raise Refusal("It is damaged or cut short.") from error
