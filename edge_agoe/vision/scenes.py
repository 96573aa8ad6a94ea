"""Whether two frames show one place, whatever the light, and though the camera was knocked.

Each becomes its fine texture at even contrast. Two textures are correlated at every small shift,
and one place gives a single sharp peak.
"""

from functools import cache

import numpy as np

from edge_agoe.online.ridge import Floats

SAME_SCENE = 0.2  # as a likeness

_BAR_ROWS = 10  # at the top and the bottom, where all cameras of a model print the same things
_FINE, _COARSE = 0.7, 2.0  # the blurs whose difference is the texture, in a thumbnail's pixels
_NOISE = 0.02  # contrast below this is not evened up
_REACH = 6  # the largest shift, in the texture's pixels: a tenth of the frame
# In fog or darkness a few blobs match by chance, and then other shifts match nearly as well.
_SHARPNESS = 8


def texture(thumbnail: Floats) -> Floats:
    frame = thumbnail[_BAR_ROWS:-_BAR_ROWS]
    detail = _blurred(frame, _FINE) - _blurred(frame, _COARSE)
    even = (detail / np.sqrt(_blurred(detail**2, 2 * _COARSE) + _NOISE**2))[::2, ::2]
    even -= even.mean(axis=1, keepdims=True)  # a level horizon is in any scene
    unit: Floats = even / max(float(np.linalg.norm(even)), 1.0)
    return unit


def likeness(some: Floats, others: Floats) -> Floats:
    """From two stacks of textures, with a row for each of the first. 0 is no sharp peak."""
    shape = some.shape[1] + _REACH, some.shape[2] + _REACH
    spectra, shifts = np.fft.rfft2(others, shape).conj(), np.arange(-_REACH, _REACH + 1)
    rows = []
    for spectrum in np.fft.rfft2(some, shape):
        surfaces = np.fft.irfft2(spectrum * spectra, shape)
        peaks = surfaces[:, shifts[:, None], shifts].max(axis=(1, 2))
        rows.append(np.where(peaks > _SHARPNESS * surfaces.std(axis=(1, 2)), peaks, 0))
    return np.array(rows)


def _blurred(frame: Floats, width: float) -> Floats:
    return _kernel(frame.shape[0], width) @ frame @ _kernel(frame.shape[1], width).T


@cache
def _kernel(size: int, width: float) -> Floats:
    steps = np.arange(size)
    weights = np.exp(-0.5 * ((steps[:, None] - steps) / width) ** 2)
    weights[weights < 1e-6] = 0  # subnormal numbers are slow
    kernel: Floats = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return kernel
