"""Grey thumbnails, on which the frames of a fixed camera are compared."""

import io
import math

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import Box

WIDTH, HEIGHT = 128, 96

_DARK = 16  # added to each pixel, so that noise in a black frame does not count as contrast
_GREY, _NIGHT = 2, 40  # of 255: the spread of a grey pixel's colours, and a dark frame's mean
_NEARLY_ALL = 0.8
_FLAT = 1e-4  # the variance of a patch with nothing in it


def thumbnail(small_copy: bytes) -> Floats:
    """Of log brightness, in which a change of exposure is a constant."""
    logs: Floats = np.log(np.asarray(_grey(small_copy), np.float32) + _DARK)
    return logs


def thumbnail_file(small_copy: bytes) -> bytes:
    """A PNG that has exactly the same thumbnail, and the same answer to `is_night`."""
    (notes := PngInfo()).add_text("night", "yes" * is_night(small_copy))
    _grey(small_copy).save(file := io.BytesIO(), "PNG", pnginfo=notes)
    return file.getvalue()


def is_night(picture: bytes) -> bool:
    """It is grey, as under an infrared flash, or else dark. The camera's clock may be wrong."""
    with Image.open(io.BytesIO(picture)) as image:
        if "night" in image.info:
            return bool(image.info["night"])
        image.draft("RGB", (WIDTH // 2, HEIGHT // 2))
        pixels = np.asarray(image.convert("RGB"))
    return bool(np.median(np.ptp(pixels, axis=2)) <= _GREY or pixels.mean() < _NIGHT)


def patch(maps: Floats, box: Box) -> Floats:
    """The box's part of a thumbnail, or of each in a stack. It has four pixels or more."""
    left, top, right, bottom = box.edges(WIDTH, HEIGHT)
    x, y = min(int(left), WIDTH - 2), min(int(top), HEIGHT - 2)
    return maps[..., y : max(y + 2, math.ceil(bottom)), x : max(x + 2, math.ceil(right))]


def similarity(frame: Floats, others: Floats, box: Box) -> Floats:
    """How alike the box looks in each of the others: Lin's concordance, apart from the means."""
    return _concordance(patch(frame, box).ravel(), patch(others, box).reshape(len(others), -1))


def similarity_around(frame: Floats, others: Floats, box: Box) -> Floats:
    """The same for the rest of the frame, which says whether the view and its light are alike."""
    outside = np.ones(frame.shape)
    patch(outside, box)[:] = box.area > _NEARLY_ALL
    return _concordance(frame[outside > 0], others[:, outside > 0])


def _grey(picture: bytes) -> Image.Image:
    with Image.open(io.BytesIO(picture)) as image:
        image.draft("L", (2 * WIDTH, 2 * HEIGHT))
        return image.convert("L").resize((WIDTH, HEIGHT), Image.Resampling.BOX)


def _concordance(own: Floats, theirs: Floats) -> Floats:
    own, theirs = own - own.mean(), theirs - theirs.mean(axis=1, keepdims=True)
    flat = _FLAT * len(own)
    alike: Floats = (2 * theirs @ own + flat) / (np.square(theirs).sum(axis=1) + own @ own + flat)
    return alike.clip(max=1)
