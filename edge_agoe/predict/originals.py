"""Going back to an image's own file, while it is still where it was seen."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from edge_agoe.disk import sha256_of, signature_of
from edge_agoe.records.boxes import Box
from edge_agoe.store import Store
from edge_agoe.store.files import FileRecord
from edge_agoe.vision.clips import clip_frame, sample_clip
from edge_agoe.vision.crops import CROP_SIDE, box_in_crop, crop, side_needed
from edge_agoe.vision.decode import Frame, Unreadable, decode, upright


def original_of(store: Store, image: int) -> Path | None:
    """None once it has left or been overwritten. A clip's is the same for all its frames."""
    for seen in store.files.of(store.images.frames_with(image)[0]):
        with suppress(OSError):
            if signature_of(seen.path.stat()) == seen.signature:
                return seen.path
    return None


def still_holds(store: Store, file: FileRecord) -> bool:
    """Whether the path has that image now. A copy or a new mount may have changed its times."""
    with suppress(OSError):
        if signature_of(status := file.path.stat()) == file.signature:
            return True
        if status.st_size == file.size:
            return file.image in store.images.in_file(sha256_of(file.path))
    return False


def copies_again(store: Store, image: int) -> dict[int, bytes]:
    """New small copies from its original: one for a still, and all of a clip's frames."""
    with suppress(OSError):
        if (path := original_of(store, image)) and image in store.images.in_file(sha256_of(path)):
            if not store.records.get(image).clip:
                frame = decode(path.read_bytes())
                return {image: frame.small_copy} if isinstance(frame, Frame) else {}
            records = map(store.records.get, store.images.frames_with(image))
            images = {each.clip.frame: each.image for each in records if each.clip}
            if not isinstance(frames := sample_clip(path), Unreadable):
                return {images[f.number]: f.small_copy for f in frames if f.number in images}
    return {}


def read_picture(path: Path, side: int, number: int = 0, rate: float = 0) -> Image.Image | None:
    """Upright, and about `side` long. `number` and `rate` pick out a clip's frame."""
    with suppress(OSError):
        return clip_frame(path, number, rate, side) if rate else upright(path.read_bytes(), side)
    return None


def larger_picture(store: Store, image: int, side: int) -> Image.Image | None:
    if not (path := original_of(store, image)):
        return None
    clip = store.records.get(image).clip
    return read_picture(path, side, *((clip.frame, clip.frame_rate) if clip else ()))


def crop_of(store: Store, image: int, box: Box) -> bytes:
    return store.copies.of(image) if box.is_whole else crops_of(store, image, [box])[0]


def crop_for_teacher(store: Store, image: int, box: Box, side: int, *, exact: bool) -> bytes:
    """From the original while that is there, if the teacher reads more pixels than are stored."""
    if box.is_whole or (side <= CROP_SIDE and not exact):
        return crop_of(store, image, box)
    record = store.records.get(image)
    size = record.width, record.height
    original = larger_picture(store, image, side_needed(box, *size, 2 * side if exact else side))
    square = crop(original, box, 2 * side) if original else crop_of(store, image, box)
    return box_in_crop(square, box, *size) if exact else square


def crops_of(store: Store, image: int, boxes: Sequence[Box]) -> list[bytes]:
    """Cut once: from the original if that is there and has more detail, or else from the copy.

    The original is decoded once for them all, as that takes longer than embedding a crop.
    """
    jpegs = {box: jpeg for box in boxes if (jpeg := store.crops.of(image, box))}
    if missing := [box for box in boxes if box not in jpegs]:
        record, copy = store.records.get(image), Image.open(io.BytesIO(store.copies.of(image)))
        size = record.width, record.height
        sides = {box: min(side_needed(box, *size), max(size)) for box in missing}
        small = {box: side for box, side in sides.items() if side > max(copy.size)}
        larger = larger_picture(store, image, max(small.values())) if small else None
        jpegs |= {box: crop(larger if larger and box in small else copy, box) for box in missing}
        with store.transaction():
            for box in missing:
                store.crops.put(image, box, jpegs[box])
    return [jpegs[box] for box in boxes]
