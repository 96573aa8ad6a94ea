"""Reading, hashing and decoding one file. It writes nothing."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge_agoe.boxes import Detection
from edge_agoe.disk import sha256_of
from edge_agoe.ingest.folders import is_clip_name, size_limit
from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.online.ridge import Floats
from edge_agoe.store.files import FileRecord
from edge_agoe.vision.clips import sample_clip
from edge_agoe.vision.decode import Frame, Unreadable, decode


@dataclass(frozen=True)
class Contents:
    """What one file holds: a still's frame, or a clip's frames."""

    sha256: str
    frames: Sequence[Frame] = ()  # none if the file is known
    embeddings: Sequence[Floats] = ()
    detections: Sequence[Sequence[Detection] | None] = ()  # None where no detector saw the frame
    grown_from: int | None = None  # the image that the file held before more was appended


def read_file(
    source: SourceFile, before: FileRecord | None, is_known: Callable[[str], bool]
) -> Contents | Unreadable:
    if source.size > (limit := size_limit(source.path.name)):
        return Unreadable(f"The file is over the limit of {limit >> 20} MiB.")
    try:
        if source.size and is_clip_name(source.path.name):
            return _read_clip(source, is_known)
        with source.path.open("rb") as file:
            data = file.read(source.size)
    except OSError as error:
        # A card pulled in mid-read comes back with its files unchanged, and readable.
        lasting = isinstance(error, PermissionError)
        return Unreadable(f"The file cannot be read: {error.strerror}.", lasting)
    if len(data) < source.size:
        return Unreadable("The file cannot be read to its end.", lasting=False)
    sha256 = hashlib.sha256(data).hexdigest()
    if is_known(sha256):
        return Contents(sha256)
    # Some cameras write a trailer, or a second picture, after a JPEG that is already whole.
    if before and before.sha256 == hashlib.sha256(data[: before.size]).hexdigest():
        return Contents(sha256, grown_from=before.image)
    frame = decode(data)
    return frame if isinstance(frame, Unreadable) else Contents(sha256, [frame])


def _read_clip(source: SourceFile, is_known: Callable[[str], bool]) -> Contents | Unreadable:
    if is_known(sha256 := sha256_of(source.path)):
        return Contents(sha256)
    frames = sample_clip(source.path)
    return frames if isinstance(frames, Unreadable) else Contents(sha256, frames)
