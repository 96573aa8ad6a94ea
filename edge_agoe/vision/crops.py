"""Cutting a box out of a picture, and drawing boxes on one."""

import io
from collections.abc import Iterable

from PIL import Image, ImageDraw

from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.vision.decode import as_small_copy

CROP_SIDE = 224  # the most that is stored. A smaller crop is stored as it is.
# A frame is decoded at up to twice this side to find a small animal, which bounds the memory.
LARGEST_SIDE = 2560

_CROP_SHARE = 5 / 9  # of a frame's input size: 160 of 288 pixels
_COLOUR = "#ffc24a"


def crop_input_size(input_size: int) -> int:
    return 32 * max(1, round(_CROP_SHARE * input_size / 32))


def side_needed(box: Box, width: int, height: int, side: int = CROP_SIDE) -> int:
    """How long the frame's longer side must be, for a crop of that `side` to have its pixels."""
    left, top, right, bottom = _square(box, width, height)
    return min(LARGEST_SIDE, side * max(width, height) // max(right - left, bottom - top))


def crop(picture: Image.Image, box: Box, side: int = CROP_SIDE) -> bytes:
    """A JPEG of the square around the box, so that the animal keeps its shape.

    It has no margin, which would bring in scenery and raise the error.
    """
    cut = picture.crop(_square(box, *picture.size))
    cut.thumbnail((side, side), Image.Resampling.BILINEAR)
    return as_small_copy(cut)


def box_in_crop(jpeg: bytes, box: Box, width: int, height: int) -> bytes:
    """Only the box, from its crop in a frame of that size."""
    left, top, right, bottom = _square(box, width, height)
    x, y = box.x * width - left, box.y * height - top
    across, down = right - left, bottom - top
    inner = Box.clipped(
        x / across, y / down, box.width * width / across, box.height * height / down
    )
    with Image.open(io.BytesIO(jpeg)) as square:
        edges = (inner or WHOLE).edges(*square.size)
        return as_small_copy(square.resize(square.size, Image.Resampling.BILINEAR, edges))


def with_boxes(jpeg: bytes, boxes: Iterable[tuple[Box, str]]) -> Image.Image:
    """Each box has a caption, which may be empty."""
    picture = Image.open(io.BytesIO(jpeg)).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for box, caption in boxes:
        left, top, *_ = edges = box.edges(*picture.size)
        draw.rectangle(edges, outline=_COLOUR, width=2)
        place = left + 2, max(0, top - 17)
        draw.text(place, caption, _COLOUR, font_size=14, stroke_width=2, stroke_fill="black")
    return picture


def _square(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """It is moved to stay inside the frame, and is cut short only where it cannot fit."""
    left, top, right, bottom = box.edges(width, height)
    side = max(2, round(max(right - left, bottom - top)))
    x = max(0, min(round((left + right - side) / 2), width - side))
    y = max(0, min(round((top + bottom - side) / 2), height - side))
    return x, y, min(x + side, width), min(y + side, height)
