"""Random views of a picture, such as another camera or another hour would have given."""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_GREY_SHARE = 0.4  # as under infrared light
_STRETCH, _GAMMA = 0.2, 0.5  # the most of each, as a logarithm
_TURN = 12  # degrees


def random_view(
    jpeg: bytes, size: int, least_side: float, random: np.random.Generator
) -> NDArray[np.float32]:
    """As `model_input` gives it. At least the share `least_side` of each side stays in view."""
    side, stretch = random.uniform(least_side, 1), math.exp(random.uniform(-_STRETCH, _STRETCH))
    shares = np.clip([side * stretch, side / stretch], least_side, 1)
    start = random.uniform(0, 1 - shares)
    with Image.open(io.BytesIO(jpeg)) as picture:
        corners = np.array([start, start + shares]).clip(0, 1) * picture.size
        view = picture.resize((size, size), Image.Resampling.BILINEAR, tuple(corners.flat))
    view = view.rotate(random.uniform(-_TURN, _TURN), Image.Resampling.BILINEAR)
    if random.random() < _GREY_SHARE:
        view = view.convert("L").convert("RGB")
    if random.random() < 0.5:
        view = view.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    levels = np.linspace(0, 1, 256, dtype=np.float32) ** math.exp(random.uniform(-_GAMMA, _GAMMA))
    return np.ascontiguousarray(levels[np.asarray(view).transpose(2, 0, 1)])
