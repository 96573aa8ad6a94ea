"""What the head reads on a station with a detector: two views, of the frame and of its best box.

The second view is the crop's embedding as far as the box is sure, and the frame's for the rest.
So a doubtful box, which may hold only leaves, changes little, and having no box is not by itself
a sign of an empty frame.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import Box

# Most of a frame is scenery, which says little about a new site.
FRAME_WEIGHT = 0.5


def mixture(box: Box) -> tuple[float, float]:
    """The weights of the crop and of the frame in the second view."""
    score = 0 if box.is_whole else box.score
    return math.sqrt(score), math.sqrt(1 - score)


def join(frame: Floats, crop: Floats, box: Box) -> Floats:
    frame, crop = frame.astype(np.float32), crop.astype(np.float32)
    of_crop, of_frame = mixture(box)
    return np.concatenate([FRAME_WEIGHT * frame, of_crop * crop + of_frame * frame])


def frame_view(features: Floats, dtype: DTypeLike | None = None) -> Floats:
    """The frame's embedding again, from one row of both views or from many."""
    half = features[..., : features.shape[-1] // 2]
    frames: Floats = np.divide(half, FRAME_WEIGHT, out=np.empty(half.shape, dtype or half.dtype))
    return frames


def crop_view(features: Floats, box: Box) -> Floats:
    """The crop's embedding again, from a row of both views. The box must have a score."""
    of_crop, of_frame = mixture(box)
    return (features[len(features) // 2 :] - of_frame * frame_view(features)) / of_crop


def unit_length(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled
