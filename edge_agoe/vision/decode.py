"""From a file's bytes to a small upright RGB copy, and from that copy to a backbone's input.

Every embedding is made from the small copy, the first one too. So a model sees the same pixels
whether the card is still in its slot or long gone.
"""

import io
import re
import threading
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from edge_agoe.vision.exif import Capture, read_capture

MAX_PIXELS = 200_000_000
MAX_HELD_PIXELS = 64_000_000  # any but a baseline JPEG is decoded at its full size
MAX_SIDE = 65_535
COPY_SIDE = 512
# A JPEG decodes at a half, a quarter or an eighth for little more than the cost of reading it. A
# copy may be this small, so that a common frame needs no resizing and an eighth more often does.
LEAST_COPY_SIDE = 384
COPY_QUALITY = 90
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_LARGE_PIXELS = 4_000_000
_ONE_LARGE_AT_A_TIME = threading.Lock()
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
_JPEG_END = re.compile(b"\xff\xd9")  # three times as quick as `bytes.find`
_FILLS = 128, 64  # the second is CMYK's
# Of a JPEG's rows. A frame that lacks no more than its information bar is worth classifying.
_TOLERATED_LOSS = 0.05
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Frame:
    small_copy: bytes  # a JPEG
    width: int  # of the original, upright
    height: int
    capture: Capture
    number: int = 0  # its place in a clip
    rate: float = 0  # that clip's frames a second, or 0 for a still


@dataclass(frozen=True)
class Unreadable:
    cause: str
    lasting: bool = True  # False if reading the same file again may work


def decode(data: bytes) -> Frame | Unreadable:
    if not data:
        return Unreadable("The file is empty.")
    try:
        return _decode(data)
    except UnidentifiedImageError:
        return Unreadable("Not a JPEG, PNG, TIFF, WebP or BMP image, or its header is damaged.")
    except Image.DecompressionBombError as error:  # the host program's own limit
        return Unreadable(str(error))
    except MemoryError:
        return Unreadable("The image is too large for this device's memory.")
    # Pillow raises almost any type on damaged bytes. One that got through would stop the daemon,
    # and stop it again at the same file after every restart.
    except Exception as error:  # noqa: BLE001
        return Unreadable(f"The image is damaged or cut short: {error}")


def upright(data: bytes, side: int) -> Image.Image | None:
    """A file that `decode` has read, with its longer side at least `side` where it has that."""
    with suppress(Exception):
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        orientation = read_capture(image).orientation
        return _turned(_shrunk(image, side, 2 * side), image.format, orientation)
    return None


def capture_time(path: Path) -> datetime | None:
    """From the header alone. None also where the file cannot be read."""
    with suppress(Exception), Image.open(path, formats=_FORMATS) as image:
        return read_capture(image).taken
    return None


def longest_side(path: Path) -> int | None:
    """From the header alone. None where the file cannot be read."""
    with suppress(Exception), Image.open(path, formats=_FORMATS) as image:
        return max(image.size)
    return None


def model_input(small_copy: bytes, size: int) -> NDArray[np.float32]:
    """3 × size × size, from 0 to 1. The frame is squeezed, not cropped: animals enter at edges."""
    with Image.open(io.BytesIO(small_copy)) as image:
        return as_planes(image.resize((size, size), Image.Resampling.BILINEAR))


def as_planes(image: Image.Image) -> NDArray[np.float32]:
    """Pillow parts the colours several times faster than numpy transposes them."""
    colours = b"".join(image.tobytes("raw", band) for band in "RGB")
    planes = np.frombuffer(colours, np.uint8).reshape(3, image.height, image.width)
    return np.divide(planes, np.float32(255), dtype=np.float32)


def as_small_copy(image: Image.Image) -> bytes:
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=COPY_QUALITY)
    return encoded.getvalue()


def _decode(data: bytes) -> Frame | Unreadable:
    stream = io.BytesIO(data)
    image = Image.open(stream, formats=_FORMATS)
    width, height = image.size
    is_jpeg, is_baseline = image.format in ("JPEG", "MPO"), not image.info.get("progressive")
    limit = MAX_PIXELS if is_jpeg and is_baseline else MAX_HELD_PIXELS
    if width * height > limit or max(width, height) > MAX_SIDE:
        return Unreadable(
            f"{width} x {height} pixels is over the limit of {limit // 10**6} megapixels for this "
            f"kind of image, or of {MAX_SIDE:,} on a side."
        )
    # The decoder would take the zeros of a half-written, preallocated file for picture. The search
    # starts where the header ends, past any thumbnail with an end marker of its own.
    end = _JPEG_END.search(data, stream.tell()) if is_jpeg else None
    if is_jpeg and not end:
        return Unreadable("The JPEG is cut short: it is truncated before its end marker.")
    capture = read_capture(image)
    copy = _shrunk(image, LEAST_COPY_SIDE, COPY_SIDE)
    if end and is_baseline and _ends_in_grey(copy) and _runs_out(data[: end.start()]):
        return Unreadable("The JPEG is cut short: a part of the picture is missing from it.")
    if capture.orientation in range(5, 9) and image.format != "TIFF":
        width, height = height, width
    copy = _turned(copy, image.format, capture.orientation)
    return Frame(as_small_copy(copy), width, height, capture)


def _shrunk(image: Image.Image, least_side: int, most_side: int) -> Image.Image:
    width, height = image.size
    shrink = min(1.0, least_side / max(width, height))
    image.draft("RGB", (max(1, int(width * shrink)), max(1, int(height * shrink))))
    # A progressive JPEG is held at full size while it decodes, however small it comes out.
    held = width * height if image.info.get("progressive") else image.width * image.height
    with _ONE_LARGE_AT_A_TIME if held > _LARGE_PIXELS else nullcontext():
        image.load()
        copy = _in_eight_bits(image)
        copy.thumbnail((most_side, most_side), Image.Resampling.BILINEAR)
    if copy.mode == "RGBA":
        copy = Image.alpha_composite(Image.new("RGBA", copy.size, "white"), copy).convert("RGB")
    return copy


def _turned(copy: Image.Image, format_: str | None, orientation: int) -> Image.Image:
    # Pillow turns a TIFF as it loads. Its exif_transpose would turn the rest, but it also writes
    # their EXIF again, and fails on a camera's malformed tag.
    turn = None if format_ == "TIFF" else _TURNS.get(orientation)
    return copy if turn is None else copy.transpose(turn)


def _ends_in_grey(copy: Image.Image) -> bool:
    """libjpeg paints what is missing before an end marker, and Pillow hides its warning."""
    top = int(copy.height * (1 - _TOLERATED_LOSS))
    bottom = np.asarray(copy.crop((0, top, copy.width, copy.height)))
    return bool(np.ptp(bottom) == 0 and bottom.flat[0] in _FILLS)


def _runs_out(unmarked: bytes) -> bool:
    """Without its end marker, a cut JPEG fails and a grey one does not. The decoder reads ahead."""
    try:
        image = Image.open(io.BytesIO(unmarked + bytes(16)), formats=["JPEG"])
        image.draft(None, (1, 1))
        image.load()
    except OSError:
        return True
    return False


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """As RGB or RGBA. A plain `convert` clips 16 bits and ignores transparency."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)
