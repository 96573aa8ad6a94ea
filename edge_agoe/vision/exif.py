"""What an image's metadata says of when it was taken, by which camera, and which way up."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from PIL import Image
from PIL.ExifTags import IFD, Base

from edge_agoe.records.times import YEARS, clock_time


class _Note(NamedTuple):
    """Where a Reconyx MakerNote has its time, from the second up, and its serial number."""

    time_at: int
    layouts: tuple[str, ...]
    serial_at: slice
    encoding: str
    month_first: bool = False


# By how each begins: HyperFire, which may have its time big-endian, HyperFire 2, UltraFire, and 4K.
_NOTES = {
    b"\x01\xf1": _Note(22, ("<6H", ">6H"), slice(42, 72), "utf-16-le", month_first=True),
    b"RECONYXH2\0": _Note(0x3E, ("<6H",), slice(0x7E, 0x9C), "utf-16-le"),
    b"RECONYXUF\0": _Note(0x3B, ("<5BH",), slice(0x4B, 0x5A), "ascii"),
    b"RECONYXHF4K\0": _Note(47, ("<5BH",), slice(132, 147), "ascii"),
}
_XMP_TIMES = b"exif:DateTimeOriginal", b"photoshop:DateCreated", b"xmp:CreateDate"


@dataclass(frozen=True)
class Capture:
    taken: datetime | None = None  # the camera's own clock, with no time zone
    orientation: int = 1
    body: str = ""  # make, model and serial number, as far as the file gives them
    model: str = ""  # as make-model
    serial: str = ""
    dated_by_name: bool = False  # `taken` is from the file's name


def read_capture(image: Image.Image) -> Capture:
    with suppress(Exception):  # however metadata is damaged, the picture may be whole
        return _read_capture(image)
    return Capture()


def _read_capture(image: Image.Image) -> Capture:
    main = image.getexif()
    tags = dict(main)  # some cameras put everything here
    with suppress(Exception):
        tags |= {
            tag: v for tag, v in main.get_ifd(IFD.Exif).items() if _text(v) or tag == Base.MakerNote
        }
    noted, noted_serial = _read_note(tags.get(Base.MakerNote))
    dates = (
        *(
            clock_time(_text(tags.get(tag)))
            for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized)
        ),
        noted,
        *_other_times(image),
        clock_time(_text(tags.get(Base.DateTime))),  # last, because editors overwrite it
    )
    orientation = main.get(Base.Orientation)
    maker = [_text(tags.get(tag)) for tag in (Base.Make, Base.Model)]
    serials = (
        _text(tags.get(Base.BodySerialNumber) or tags.get(Base.CameraSerialNumber)),
        noted_serial,
    )
    return Capture(
        next(filter(None, dates), None),
        orientation if isinstance(orientation, int) else 1,
        " ".join(filter(None, [*maker, *serials])),
        "-".join(filter(None, maker)),
        next((each for each in serials if each.strip("0")), ""),  # many cameras write only zeros
    )


def _text(value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return text.partition("\0")[0].strip() if isinstance(text, str) else ""


def _other_times(image: Image.Image) -> Iterator[datetime | None]:
    """A program that converts a picture may move its time to XMP, or to a PNG's text."""
    xmp = image.info.get("xmp")
    for name in _XMP_TIMES if isinstance(xmp, bytes) else ():
        if xmp and (found := re.search(name + rb"""(?:=["']|>)([^"'<]{8,40})""", xmp)):
            yield clock_time(_text(found[1]))
    yield clock_time(_text(image.info.get("Creation Time")))


def _read_note(note: object) -> tuple[datetime | None, str]:
    """A Reconyx may give its time and its serial number nowhere else."""
    for start, kind in _NOTES.items():
        if isinstance(note, bytes) and note.startswith(start):
            serial = _text(note[kind.serial_at].decode(kind.encoding, "replace"))
            for layout in kind.layouts:
                with suppress(ValueError, struct.error):
                    second, minute, hour, day, month, year = struct.unpack_from(
                        layout, note, kind.time_at
                    )
                    day, month = (month, day) if kind.month_first else (day, month)
                    if year in YEARS:
                        return datetime(year, month, day, hour, minute, second), serial
            return None, serial
    return None, ""
