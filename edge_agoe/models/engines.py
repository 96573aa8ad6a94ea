"""What is kept of one network's trials on a GPU: TensorRT's engines, and what will not work."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import onnxruntime

from edge_agoe.disk import write_durably


class EngineCache:
    """Every name starts with that of `place`, which starts with the model's hash."""

    def __init__(self, place: Path) -> None:
        self._place = place
        self._verdicts = place.with_name(f"{place.name}.{onnxruntime.__version__}.json")

    def folder(self, *, half: bool) -> Path:
        return self._place if half else self._place.with_name(f"{self._place.name}.float32")

    def discard(self, *, half: bool) -> None:
        shutil.rmtree(self.folder(half=half), ignore_errors=True)

    def discard_timings(self) -> None:
        """All networks share them."""
        for path in self._place.parent.glob("*.timing"):
            path.unlink(missing_ok=True)

    def verdicts(self) -> dict[str, str]:
        """Why each of these ways to run it has failed for good, under this ONNX Runtime."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._verdicts.read_bytes()))
        return {}

    def remember(self, way: str, cause: str) -> None:
        with suppress(OSError):
            write_durably(self._verdicts, json.dumps(self.verdicts() | {way: cause}).encode())
