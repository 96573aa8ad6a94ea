"""Reading, hashing and decoding one file. It writes nothing."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

from edge_agoe.disk import sha256_of
from edge_agoe.formats.keywords import Keywords, ends_of, read_keywords
from edge_agoe.ingest.folders import is_clip_name, size_limit, unread_kind
from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.online.ridge import Floats
from edge_agoe.records.boxes import Detection
from edge_agoe.records.deployment import as_moment
from edge_agoe.records.name_clues import order_of, time_in_name, written_time
from edge_agoe.store.files import FileRecord
from edge_agoe.vision.clips import sample_clip
from edge_agoe.vision.decode import Frame, Unreadable, decode

_UPLOAD_SECONDS = 2 * 86400


@dataclass(frozen=True)
class Contents:
    """What one file holds: a still's frame, or a clip's frames."""

    sha256: str
    frames: Sequence[Frame] = ()  # none if the file is known
    embeddings: Sequence[Floats] = ()
    detections: Sequence[Sequence[Detection] | None] = ()  # None where no detector saw the frame
    grown_from: int | None = None  # the image that the file held before more was appended
    keywords: Keywords = ()


def read_file(
    source: SourceFile, before: FileRecord | None, is_known: Callable[[str], bool]
) -> Contents | Unreadable:
    if kind := unread_kind(source.path.name):
        return Unreadable(f"The station does not read {kind}.")
    if source.size > (limit := size_limit(source.path.name)):
        return Unreadable(f"The file is over the limit of {limit >> 20} MiB.")
    try:
        if source.size and is_clip_name(source.path.name):
            return _read_clip(source, before, is_known)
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
    if isinstance(frame, Unreadable):
        return frame
    return Contents(sha256, _dated([frame], source), keywords=read_keywords(source.path, data))


def _read_clip(
    source: SourceFile, before: FileRecord | None, is_known: Callable[[str], bool]
) -> Contents | Unreadable:
    if is_known(sha256 := sha256_of(source.path)):
        return Contents(sha256)
    frames = sample_clip(source.path)
    if isinstance(frames, Unreadable):
        return frames
    # A copy that stalled has been read as a clip that was cut short.
    is_longer = before and not before.failure and before.size < source.size
    has_grown = before and is_longer and is_known(sha256_of(source.path, before.size))
    earlier, keywords = (
        before.image if before and has_grown else None,
        read_keywords(source.path, ends_of(source.path)),
    )
    return Contents(sha256, _dated(frames, source), grown_from=earlier, keywords=keywords)


def _dated(frames: Sequence[Frame], source: SourceFile) -> Sequence[Frame]:
    """A cellular camera's service strips the metadata, and puts the time in the name."""
    if frames[0].capture.taken or not (began := _time_by_name(source)):
        return frames
    times = (began + timedelta(seconds=int(each.number / (each.rate or 1))) for each in frames)
    capture = replace(frames[0].capture, dated_by_name=True)
    return [replace(each, capture=replace(capture, taken=next(times))) for each in frames]


def _time_by_name(source: SourceFile) -> datetime | None:
    """If the day or the month may be first, the time of its upload or the other names decide."""
    name, folder = source.path.name, source.path.parent
    if (clear := time_in_name(name)) or not written_time(name):
        return clear
    either = filter(None, (time_in_name(name, order) for order in (True, False)))
    near = [each for each in either if abs(as_moment(each) - source.modified) < _UPLOAD_SECONDS]
    with suppress(OSError):
        return near[0] if near else time_in_name(name, _order_in(folder, folder.stat().st_mtime_ns))
    return None


@lru_cache(1)
def _order_in(folder: Path, _changed: int) -> bool | None:
    return order_of(os.listdir(folder))
