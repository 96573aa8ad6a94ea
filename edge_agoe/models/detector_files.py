"""Getting a detector as ONNX: from a user's file, or the default from its makers."""

import hashlib
import io
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import platformdirs

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.models.downloads import DEFAULT_DETECTOR, PEOPLE_DETECTOR, from_url, is_pinned
from edge_agoe.models.model_files import (
    MAX_BYTES,
    is_safetensors,
    model_file,
    require_torch_to_convert,
)
from edge_agoe.models.network import Network
from edge_agoe.models.onnx_detector import PADDING, OnnxDetector

# DrivenData publishes MegadetectorLite only inside the wheel of its zamba package.
WHEEL_URL = (
    "https://files.pythonhosted.org/packages/6d/02/"
    "e7abffcda7b6e141f89c837a9c87b47afab3b8a68328a09d2d53f7c0e1b1/zamba-2.7.2-py3-none-any.whl"
)
WHEEL_SHA256 = "9683e004af3219635937d2a854b4443fe51527e242b2f3602267159a039571c6"
CHECKPOINT = "zamba/object_detection/yolox/assets/yolox_tiny_640_20220528.pth"
CHECKPOINT_SHA256 = "31f8690fc62f9d0756f1e8c09b0b02e5ade106173ed0a30743d47c004f88f4e0"

_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError


def read_detector(path: Path, role: str = "detector") -> bytes:
    with model_file(path, role) as data:
        return as_detector(data)


def as_detector(data: bytes) -> bytes:
    """From ONNX, DETR's tensors, a YOLOX checkpoint, or the wheel that holds the default one."""
    if is_safetensors(data) or data.startswith(b"PK"):
        require_torch_to_convert()
        from edge_agoe.models.published import from_detr, from_yolox

        if is_safetensors(data):
            data = from_detr(data, quantised=is_pinned(data, PEOPLE_DETECTOR))
        else:  # the ranges for 8 bits have been tried on the default checkpoint alone
            checkpoint = _unwrapped(data)
            data = from_yolox(checkpoint, quantised=_is_default(checkpoint))
    OnnxDetector(data, "cpu")
    return data


def is_one_class(detector: bytes) -> bool:
    """Of all that can be read, only a YOLOX checkpoint cannot tell people from animals."""
    return PADDING in Network(detector).metadata


def default_checkpoint() -> bytes:
    """It is downloaded once for each user."""
    cached = platformdirs.user_cache_path("edge-agoe") / Path(CHECKPOINT).name
    with suppress(OSError):
        if _is_default(checkpoint := cached.read_bytes()):
            return checkpoint
    wheel = from_url(WHEEL_URL, DEFAULT_DETECTOR)
    if hashlib.sha256(wheel).hexdigest() != WHEEL_SHA256:
        raise Refusal(f"The download of {DEFAULT_DETECTOR} does not have the published SHA-256.")
    checkpoint = _unwrapped(wheel)
    with suppress(OSError):
        write_durably(cached, checkpoint)
    return checkpoint


def _is_default(checkpoint: bytes) -> bool:
    return hashlib.sha256(checkpoint).hexdigest() == CHECKPOINT_SHA256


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
