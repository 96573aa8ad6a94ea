"""What an image's metadata says of when it was taken, by which camera, and which way up."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from PIL import ExifTags, Image

_HYPERFIRE = b"\x01\xf1"
# A clock that was never set is wrong, and can be shifted. A date outside these is damage.
YEARS = range(1900, 2200)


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
    detail = main.get_ifd(ExifTags.IFD.Exif)
    note = detail.get(ExifTags.Base.MakerNote)
    note = note if isinstance(note, bytes) and note.startswith(_HYPERFIRE) else b""
    dates = (
        _date(detail.get(ExifTags.Base.DateTimeOriginal)),
        _date(detail.get(ExifTags.Base.DateTimeDigitized)),
        _hyperfire_date(note),
        _date(main.get(ExifTags.Base.DateTime)),  # last, because editors overwrite it
    )
    orientation = main.get(ExifTags.Base.Orientation)
    maker = [_text(main.get(tag)) for tag in (ExifTags.Base.Make, ExifTags.Base.Model)]
    serials = (
        _text(detail.get(ExifTags.Base.BodySerialNumber)),
        _text(note[42:72].decode("utf-16-le", "replace")),  # words 21 to 35
    )
    return Capture(
        next((each for each in dates if each and each.year in YEARS), None),
        orientation if isinstance(orientation, int) else 1,
        " ".join(filter(None, [*maker, *serials])),
        "-".join(filter(None, maker)),
        next((each for each in serials if each.strip("0")), ""),  # many cameras write only zeros
    )


def _text(value: object) -> str:
    return value.partition("\0")[0].strip() if isinstance(value, str) else ""


def _date(value: object) -> datetime | None:
    # EXIF writes the date with colons; some cameras use dashes or slashes.
    text = _text(value)[:19].translate(str.maketrans("-/T", ":: "))
    with suppress(ValueError):
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S")
    return None


def _hyperfire_date(note: bytes) -> datetime | None:
    """A Reconyx HyperFire may date only its MakerNote, in little-endian words 11 to 16."""
    with suppress(ValueError, struct.error):
        second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 22)
        return datetime(year, month, day, hour, minute, second)
    return None
