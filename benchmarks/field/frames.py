"""Any number of distinct, dated frames, whose species is a colour."""

from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from random import Random

from PIL import ExifTags, Image

BURST = 4
_TINTS = "red", "green", "blue", "yellow"


def name_of(number: int) -> str:
    return f"{number:06}.jpg"


def species_of(number: int) -> str:
    return f"{Random(f'event {number // BURST}').choice(_TINTS)} bird"


def deployment_of(number: int, frames_each: int) -> str:
    return f"D{number // frames_each}"


def write_deployments(path: Path, folder: Path, count: int, frames_each: int) -> Path:
    """One camera, which is moved after every so many frames."""
    starts = [_time_of(place * frames_each) - timedelta(minutes=5) for place in range(count + 1)]
    rows = (
        f"D{place},Site {place},C1,{folder},{start},{end}\n"
        for place, (start, end) in enumerate(pairwise(starts))
    )
    path.write_text("".join(["deployment,site,camera,folder,start,end\n", *rows]))
    return path


def write_frames(folder: Path, numbers: range) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        blocks = Image.frombytes("RGB", (4, 3), Random(number).randbytes(36))
        tint = Image.new("RGB", blocks.size, species_of(number).split()[0])
        taken, exif = _time_of(number), Image.Exif()
        exif[ExifTags.Base.DateTime] = f"{taken:%Y:%m:%d %H:%M:%S}"
        Image.blend(blocks, tint, 0.5).resize((96, 72)).save(folder / name_of(number), exif=exif)


def write_sheet(path: Path, numbers: range) -> Path:
    rows = (f"{name_of(number)},{species_of(number)}\n" for number in numbers)
    path.write_text("".join(["file,species\n", *rows]))
    return path


def _time_of(number: int) -> datetime:
    return datetime(2025, 1, 1) + timedelta(minutes=10 * (number // BURST))
