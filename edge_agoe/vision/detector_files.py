"""Getting a detector as ONNX: from a user's file, or the default from its makers."""

import hashlib
import io
import os
import pickle
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import httpx
import platformdirs
import torch

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.vision.conversion import export, with_metadata
from edge_agoe.vision.detr import Detr
from edge_agoe.vision.model_files import MAX_BYTES, from_hub, is_safetensors, model_file, tensors_in
from edge_agoe.vision.network import Network
from edge_agoe.vision.onnx_detector import PADDING, OnnxDetector
from edge_agoe.vision.yolox import Yolox

# DrivenData publishes MegadetectorLite only inside the wheel of its zamba package.
DEFAULT_NAME = "MegadetectorLite"
WHEEL_URL = (
    "https://files.pythonhosted.org/packages/6d/02/"
    "e7abffcda7b6e141f89c837a9c87b47afab3b8a68328a09d2d53f7c0e1b1/zamba-2.7.2-py3-none-any.whl"
)
CHECKPOINT = "zamba/object_detection/yolox/assets/yolox_tiny_640_20220528.pth"
CHECKPOINT_SHA256 = "31f8690fc62f9d0756f1e8c09b0b02e5ade106173ed0a30743d47c004f88f4e0"
PEOPLE_DETECTOR = "facebook/detr-resnet-50"

# The size of a small copy. The checkpoint was trained at 640, but does no better there.
_INPUT_SHAPE = 1, 3, 384, 512
# A larger input takes twice the time, and finds only people under a fifth of the frame's height.
_DETR_SHAPE = 1, 3, 288, 384
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError


def read_detector(path: Path, role: str = "detector") -> bytes:
    """From ONNX, DETR's tensors, a YOLOX checkpoint, or the wheel that holds the default one."""
    with model_file(path, role) as data:
        if is_safetensors(data):
            data = _from_detr(data)
        elif data.startswith(b"PK"):
            data = _converted(_unwrapped(data))
        OnnxDetector(data, "cpu")
    return data


def is_one_class(detector: bytes) -> bool:
    """Of all that can be read, only a YOLOX checkpoint cannot tell people from animals."""
    return PADDING in Network(detector).metadata


def default_people_detector() -> bytes:
    return read_detector(from_hub(PEOPLE_DETECTOR), "people detector")


def default_detector() -> bytes:
    """The checkpoint is downloaded once for each user."""
    cached = platformdirs.user_cache_path("edge-agoe") / Path(CHECKPOINT).name
    with suppress(OSError, Refusal):
        return _converted(_checked(cached.read_bytes()))
    checkpoint = _checked(_unwrapped(_download()))
    with suppress(OSError):
        write_durably(cached, checkpoint)
    return _converted(checkpoint)


def _download() -> bytes:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise Refusal("HF_HUB_OFFLINE is set, so nothing is downloaded.")
    try:
        return httpx.get(WHEEL_URL, follow_redirects=True, timeout=20).raise_for_status().content
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise Refusal(f"Its download failed: {cause}.") from error


def _checked(checkpoint: bytes) -> bytes:
    if hashlib.sha256(checkpoint).hexdigest() != CHECKPOINT_SHA256:
        raise Refusal("Its download does not have the published SHA-256.")
    return checkpoint


def _unwrapped(data: bytes) -> bytes:
    """A wheel and a checkpoint are both zip files."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise Refusal(f"It unpacks to over {MAX_BYTES >> 20} MiB.")
            if archive.testzip():  # torch would load a changed bit without a word
                raise Refusal("It is damaged: a checksum inside it is wrong.")
            return archive.read(CHECKPOINT) if CHECKPOINT in archive.namelist() else data
    except _DAMAGE as error:
        raise Refusal("It is damaged or cut short.") from error


def _converted(checkpoint: bytes) -> bytes:
    try:
        tensors = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)["model"]
        model = export(Yolox(tensors), _INPUT_SHAPE, "detections")
    except (*_DAMAGE, pickle.UnpicklingError, AttributeError, LookupError, TypeError) as error:
        raise Refusal(
            f"It is not a YOLOX checkpoint such as {DEFAULT_NAME}'s. Export any other "
            "MegaDetector to ONNX first."
        ) from error
    return with_metadata(model, {PADDING: "corner"})


def _from_detr(data: bytes) -> bytes:
    try:
        return export(Detr(tensors_in(data)), _DETR_SHAPE, "detections")
    except (KeyError, RuntimeError) as error:
        raise Refusal(f"Its tensors are not those of {PEOPLE_DETECTOR}.") from error
