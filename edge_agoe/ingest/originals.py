"""Going back to an image's own file, while it is still where it was seen."""

import hashlib
from contextlib import suppress
from pathlib import Path

from edge_agoe.ingest.folders import is_clip_name
from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.store import Store
from edge_agoe.vision.decode import Frame, decode


def original_of(store: Store, image: int) -> Path | None:
    """None once it has left or been overwritten."""
    for seen in store.files.of(image):
        now = SourceFile.of(seen.path.parent, seen.path)
        if now and now.signature == seen.signature:
            return seen.path
    return None


def copy_again(store: Store, image: int) -> bytes | None:
    """A new small copy from the original, if that is a still."""
    with suppress(OSError):
        if (path := original_of(store, image)) and not is_clip_name(path.name):
            data = path.read_bytes()
            if store.images.with_hash(hashlib.sha256(data).hexdigest()) == image:
                frame = decode(data)
                return frame.small_copy if isinstance(frame, Frame) else None
    return None
