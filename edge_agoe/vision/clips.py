"""From a clip to a few frames spread over it."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from edge_agoe.records.times import clock_time
from edge_agoe.vision.decode import COPY_SIDE, Frame, Unreadable, as_small_copy
from edge_agoe.vision.exif import Capture

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer
    from av.video.stream import VideoStream

MOST_FRAMES = 10
MAX_FRAME_PIXELS = 4096 * 4096

_CONTAINERS = {
    "avi": re.compile(b"RIFF"),
    "asf": re.compile(b"\x30\x26\xb2\x75"),
    "matroska": re.compile(b"\x1a\x45\xdf\xa3"),
    "mpeg": re.compile(b"\0\0\x01\xba"),
    "mpegts": re.compile(b"G.{187}G|.{4}G.{191}G", re.DOTALL),
}
# Those that are written in local time come first. FFmpeg calls an AVI's ICRD "date".
_DATE_KEYS = "com.apple.quicktime.creationdate", "date", "creation_time"
_BAD_PACKETS = 100  # after which the rest is given up
_ONE_AT_A_TIME = threading.Lock()  # a decoder holds several full-size frames


def sample_clip(path: Path) -> list[Frame] | Unreadable:
    """One frame a second, or `MOST_FRAMES` evenly over a longer clip, as far as it is whole."""
    import av  # a daemon that sees no clip is spared its memory

    try:
        with _opened(path) as container:
            return _sample(container)
    except av.FFmpegError as error:
        return Unreadable(f"Not a video clip, or it is damaged or cut short: {error.strerror}.")
    except (ValueError, OverflowError, MemoryError) as error:
        return Unreadable(f"The clip is damaged or cut short: {error}.")


def clip_frame(path: Path, number: int, rate: float, side: int) -> Image.Image | None:
    """A frame that `sample_clip` has read, with its longer side at most `side`."""
    with suppress(Exception), _opened(path) as container:
        if picture := _frame_at(container, _start(container) + number / rate, rate):
            return _upright(picture, side)
    return None


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av

    with _ONE_AT_A_TIME, path.open("rb") as file:
        # Left to guess, FFmpeg would follow a playlist that is named like a clip.
        head = file.read(200)
        kind = next((kind for kind, start in _CONTAINERS.items() if start.match(head)), "mp4")
        file.seek(0)
        # Before 19, PyAV refuses a clip whose tags are not UTF-8. From 19, it refuses this option.
        is_strict = int(av.__version__.partition(".")[0]) < 19
        lenient: dict[str, Any] = {"metadata_errors": "replace"} if is_strict else {}
        with av.open(file, "r", kind, **lenient) as container:
            yield container


def _start(container: "InputContainer") -> float:
    stream = container.streams.video[0]
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _sample(container: "InputContainer") -> list[Frame]:
    stream = next(iter(container.streams.video), None)
    if not stream or not stream.codec_context or not (_rate(stream) and stream.time_base):
        raise ValueError("it has no picture that can be decoded")
    width, height = stream.codec_context.width, stream.codec_context.height
    if width * height > MAX_FRAME_PIXELS:
        raise ValueError(f"{width} x {height} pixels is over the limit")
    rate, began = _rate(stream), _creation_time(container)
    # The header's count of frames outlasts a cut, and the duration may be worked out afresh.
    lengths = stream.frames / rate, (container.duration or 0) / 1e6
    seconds = min(filter(None, lengths), default=0)
    count = max(1, min(MOST_FRAMES, int(seconds)))
    first = _start(container)
    frames = {}
    pictures = (_frame_at(container, first + seconds * n / count, rate) for n in range(count))
    for picture in filter(None, pictures):
        since = max(0, picture.time - first)
        taken = began and began + timedelta(seconds=int(since))
        number = round(since * rate)
        frames[number] = replace(_small(picture), capture=Capture(taken), number=number, rate=rate)
    if not frames:
        raise ValueError("none of its frames can be decoded")
    return list(frames.values())


def _rate(stream: "VideoStream") -> float:
    """An ASF states no average."""
    return float(stream.average_rate or stream.guessed_rate or 0)


def _frame_at(container: "InputContainer", time: float, rate: float) -> "VideoFrame | None":
    """The first good one from that time on."""
    import av

    stream, bad = container.streams.video[0], 0
    with suppress(av.FFmpegError):
        if time != _start(container):
            container.seek(int(time / float(stream.time_base or 1)), stream=stream)
        for packet in container.demux(stream):
            try:
                pictures = [] if packet.is_corrupt else stream.decode(packet)
            except av.FFmpegError:
                if (bad := bad + 1) > _BAD_PACKETS:
                    raise
                continue
            for picture in pictures:
                if picture.pts is not None and picture.time > time - 0.5 / rate:
                    return picture
    return None


def _upright(picture: "VideoFrame", side: int) -> Image.Image:
    shrink = min(1.0, side / max(picture.width, picture.height))
    width, height = (max(1, round(side * shrink)) for side in (picture.width, picture.height))
    pixels = picture.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
    return Image.fromarray(pixels).rotate(picture.rotation, expand=True)


def _small(picture: "VideoFrame") -> Frame:
    full = picture.width, picture.height
    width, height = full[::-1] if picture.rotation % 180 else full
    return Frame(as_small_copy(_upright(picture, COPY_SIDE)), width, height, Capture())


def _creation_time(container: "InputContainer") -> datetime | None:
    """The local time. MP4 calls its own UTC, but a trail camera writes its clock there.

    Only a file that states its offset from UTC means it.
    """
    given = container.metadata
    offset = next((value for key, value in given.items() if key.endswith("utc_offset")), None)
    for key in _DATE_KEYS:
        if (began := clock_time(given.get(key, "").partition("\0")[0])) and began.year > 1970:
            with suppress(ValueError):
                if key == "creation_time" and offset:
                    began += datetime.strptime(offset, "%z").utcoffset() or timedelta()
            return began
    return None
