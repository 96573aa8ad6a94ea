"""As many distinct full-size JPEGs as a measurement needs, from a few."""

from itertools import count
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.ingest.folders import image_files
from edge_agoe.vision.decode import Frame, decode


class Card:
    def __init__(self, folder: Path) -> None:
        files = (path.read_bytes() for path in image_files(folder))
        self._jpegs = [d for d in files if d[:2] == b"\xff\xd8" and isinstance(decode(d), Frame)]
        if not self._jpegs:
            raise Refusal(f"{folder} has no whole JPEG. Give a folder of a camera's own files.")
        self._numbers = count()

    def write(self, folder: Path, files: int) -> list[Path]:
        """A comment before the end marker gives each its own hash."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = []
        for _, number in zip(range(files), self._numbers, strict=False):
            picture, marker, trailer = self._jpegs[number % len(self._jpegs)].rpartition(
                b"\xff\xd9"
            )
            paths.append(folder / f"IMG_{number:05}.JPG")
            paths[-1].write_bytes(b"%b\xff\xfe\0\x0a%08d%b" % (picture, number, marker + trailer))
        return paths
