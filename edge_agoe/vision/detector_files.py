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
import onnx
import platformdirs
import torch

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.vision.conversion import export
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
MAX_BYTES = 2**30  # MegaDetector v5 takes 0.55 GiB

# The size of a small copy. The checkpoint was trained at 640, but does no better there.
_INPUT_SHAPE = 1, 3, 384, 512
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError


def read_detector(path: Path) -> bytes:
    """From ONNX, a YOLOX checkpoint, or the wheel that holds the default one."""
    try:
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise Refusal(f"It is not a file of at most {MAX_BYTES >> 20} MiB.")
        data = path.read_bytes()
        model = _converted(_unwrapped(data)) if data.startswith(b"PK") else data
        OnnxDetector(model, "cpu")
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check --detector.") from error
    except Refusal as cause:
        raise Refusal(f"{path} cannot be the detector. {cause}") from cause
    return model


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
        model = onnx.load_from_string(export(Yolox(tensors), _INPUT_SHAPE, "detections"))
    except (*_DAMAGE, pickle.UnpicklingError, AttributeError, LookupError, TypeError) as error:
        raise Refusal(
            f"It is not a YOLOX checkpoint such as {DEFAULT_NAME}'s. Export any other "
            "MegaDetector to ONNX first."
        ) from error
    onnx.helper.set_model_props(model, {PADDING: "corner"})
    data: bytes = model.SerializeToString()
    return data
