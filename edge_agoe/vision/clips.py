"""From an AVI or MP4 clip to a few frames spread over it. It needs PyAV, which is an extra."""

import importlib.util
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from edge_agoe.vision.decode import COPY_SIDE, Frame, Unreadable, as_small_copy
from edge_agoe.vision.exif import YEARS, Capture

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

CAN_READ_CLIPS = importlib.util.find_spec("av") is not None
MOST_FRAMES = 10
MAX_FRAME_PIXELS = 4096 * 4096

_ONE_AT_A_TIME = threading.Lock()  # a decoder holds several full-size frames


def sample_clip(path: Path) -> list[Frame] | Unreadable:
    """One frame a second, or `MOST_FRAMES` evenly over a longer clip."""
    if not CAN_READ_CLIPS:
        return Unreadable("Clips need the video extra. Run `pip install '.[video]'` in a clone.")
    import av

    try:
        with _opened(path) as container:
            return _sample(container)
    except av.FFmpegError as error:
        return Unreadable(
            f"Not an AVI or MP4 clip, or it is damaged or cut short: {error.strerror}."
        )
    except (ValueError, OverflowError, MemoryError) as error:
        return Unreadable(f"The clip is damaged or cut short: {error}.")


def clip_frame(path: Path, number: int, rate: float, side: int) -> Image.Image | None:
    """A frame that `sample_clip` has read, with its longer side at most `side`."""
    with suppress(Exception), _opened(path) as container:
        (picture,) = _at_times(container, [_start(container) + number / rate], rate)
        return _upright(picture, side)
    return None


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av

    with _ONE_AT_A_TIME, path.open("rb") as file:
        # Left to guess, FFmpeg would follow a playlist that is named like a clip.
        kind = "avi" if file.read(4) == b"RIFF" else "mp4"
        file.seek(0)
        with av.open(file, "r", kind, metadata_errors="replace") as container:
            yield container


def _start(container: "InputContainer") -> float:
    stream = container.streams.video[0]
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _sample(container: "InputContainer") -> list[Frame]:
    stream = next(iter(container.streams.video), None)
    if not stream or not stream.codec_context or not (stream.average_rate and stream.time_base):
        raise ValueError("it has no picture that can be decoded")
    if stream.width * stream.height > MAX_FRAME_PIXELS:
        raise ValueError(f"{stream.width} x {stream.height} pixels is over the limit")
    rate, began = float(stream.average_rate), _creation_time(container)
    # The header's count of frames outlasts a cut, where the duration may be worked out afresh.
    seconds = stream.frames / rate or (container.duration or 0) / 1e6
    count = max(1, min(MOST_FRAMES, int(seconds)))
    first = _start(container)
    frames = {}
    for picture in _at_times(container, [first + seconds * n / count for n in range(count)], rate):
        since = picture.time - first
        taken = began and began + timedelta(seconds=int(since))
        number = round(since * rate)
        frames[number] = replace(_small(picture), capture=Capture(taken), number=number, rate=rate)
    return list(frames.values())


def _at_times(
    container: "InputContainer", times: list[float], rate: float
) -> Iterator["VideoFrame"]:
    stream = container.streams.video[0]
    for time in times:
        if time != _start(container):
            container.seek(int(time / float(stream.time_base or 1)), stream=stream)
        later = (
            f for f in container.decode(stream) if f.pts is not None and f.time > time - 0.5 / rate
        )
        if not (picture := next(later, None)):
            raise ValueError(f"it has no frame at {time:.0f} s")
        yield picture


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
    """MP4 calls it UTC, but a trail camera knows no zone, and writes its own clock there."""
    with suppress(KeyError, ValueError):
        began = datetime.fromisoformat(container.metadata["creation_time"][:19])
        return began if 1970 < began.year < YEARS.stop else None
    return None
