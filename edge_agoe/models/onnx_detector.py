"""A detector's ONNX file, in the layout of YOLOv5 or of YOLOv8 and later."""

import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from edge_agoe.errors import Refusal
from edge_agoe.models.network import Network, ParityCheck, Values, as_refusal
from edge_agoe.models.onnx_encoder import sample_image
from edge_agoe.models.providers import CPU
from edge_agoe.records.boxes import KINDS, MOST_BOXES, Box, Detection, Kind
from edge_agoe.vision.decode import as_planes

# Far below any threshold, because a weak box around something that moves is often right.
LEAST_SCORE = 0.01
MAX_SIDE = 2048
PADDING = "padding"  # in the file's metadata: "corner" if the picture goes at the top left
EIGHT_BITS = "eight_bits"  # there too, if `eight_bits` has rounded some of its layers

_USUAL_SIDE = 640  # for a file that takes any size, and names none
_GREY = 114
_SAME_THING = 0.45  # the overlap at which the weaker of two boxes is dropped
_MOST_CANDIDATES = 3000
_MOST_FINAL_ROWS = 1000  # more rows of six numbers are YOLOv5's, with one class
_MAX_GPU_DISAGREEMENT = 0.05
_NAMES: dict[str, Kind] = {kind: kind for kind in KINDS} | {"person": "human"}
_WANTED = "Give a MegaDetector exported from YOLOv5, or YOLOv8 or later, with no NMS step."


class OnnxDetector:
    """A `Detector`. A file that it cannot use is refused here, and not at the first frame."""

    def __init__(self, onnx: bytes, provider: str = "auto", engines: Path | None = None) -> None:
        with as_refusal("It is not a whole ONNX model"):
            self._network = network = Network(onnx)
        metadata = network.metadata
        self._size = _input_size(network.shape, metadata)
        self._kinds, self._centred = _kinds(metadata), metadata.get(PADDING) != "corner"
        self.side = max(self._size)
        sample, _ = self._letterbox(sample_image())
        with as_refusal("It does not run on an image"):
            (output,) = network.run([sample])
        _rows(output)
        engine = engines and engines / hashlib.sha256(onnx).hexdigest()
        check = ParityCheck(sample, _score_distance, _MAX_GPU_DISAGREEMENT)
        if EIGHT_BITS in metadata and network.has_better_provider(provider):
            from edge_agoe.models.onnx_files import in_floats

            network = Network(onnx := in_floats(onnx))
        network.accelerate(onnx, provider, check, network.batch, engine)
        if network.provider != CPU:
            self._network = network

    def detect(self, jpeg: bytes) -> list[Detection]:
        """The surest first."""
        pixels, (left, top, width, height) = self._letterbox(jpeg)
        edges, scores = _rows(self._network.run([pixels])[0])
        if not np.isfinite(scores).all():
            raise FloatingPointError("Its scores are not finite")
        edges = (edges - [left, top, left, top]) / [width, height, width, height]
        best = scores.max(axis=1, initial=0).clip(max=1)
        return [
            Detection(box.scored(best[row]), self._kinds[int(scores[row].argmax())])
            for row in _suppress(edges, best)
            if (box := Box.clipped(*edges[row, :2], *(edges[row, 2:] - edges[row, :2])))
        ]

    def _letterbox(self, jpeg: bytes) -> tuple[Values, tuple[int, int, int, int]]:
        """The input, and where the picture lies in it."""
        canvas = Image.new("RGB", self._size, (_GREY,) * 3)
        with Image.open(io.BytesIO(jpeg)) as picture:
            scale = min(canvas.width / picture.width, canvas.height / picture.height)
            width, height = (max(1, round(side * scale)) for side in picture.size)
            left = (canvas.width - width) // 2 * self._centred
            top = (canvas.height - height) // 2 * self._centred
            canvas.paste(picture.resize((width, height), Image.Resampling.BILINEAR), (left, top))
        return as_planes(canvas), (left, top, width, height)


def _input_size(shape: Sequence[object], metadata: Mapping[str, str]) -> tuple[int, int]:
    """Its width and height."""
    if len(shape) != 4 or (isinstance(shape[1], int) and shape[1] != 3):
        raise Refusal(f"Its input has the shape {shape}, and not [1, 3, height, width]. {_WANTED}")
    named = [int(side) for side in re.findall(r"\d{2,5}", metadata.get("imgsz", ""))]
    usual = (named * 2 or [_USUAL_SIDE] * 2)[:2]
    height, width = (s if isinstance(s, int) else u for s, u in zip(shape[2:], usual, strict=True))
    if max(width, height) > MAX_SIDE:
        raise Refusal(f"It takes {width} x {height} pixels, and the limit is {MAX_SIDE} a side.")
    return width, height


def _kinds(metadata: Mapping[str, str]) -> Sequence[Kind]:
    """Both exporters write the classes' names. Without them, MegaDetector's order is assumed."""
    names = re.findall(r"""['"]([^'":,]*[a-z][^'":,]*)['"]""", metadata.get("names", "").lower())
    if names and sorted(_NAMES.get(name, "") for name in names) != sorted(KINDS):
        listed = ", ".join(names[:5])[:100] + (", and more" if len(names) > 5 else "")
        raise Refusal(f"Its classes are {listed}, and not animal, person and vehicle. {_WANTED}")
    return [_NAMES[name] for name in names] or KINDS


def _rows(output: Values) -> tuple[Values, Values]:
    """A row for each candidate: its edges in pixels, and its score for each class."""
    output, classes = np.asarray(output, np.float32), len(KINDS)
    rows, columns = output.shape if output.ndim == 2 else (-1, -1)
    if rows == 4 + classes:  # YOLOv8, 9 and 11
        boxes, scores = output[:4].T, output[4:].T
    elif columns == 5 + classes:  # YOLOv5, whose fifth number is objectness
        boxes, scores = output[:, :4], output[:, 4:5] * output[:, 5:]
    elif columns == 6 and rows <= _MOST_FINAL_ROWS:  # YOLOv10: edges, a score and a class
        return output[:, :4], output[:, 4:5] * (output[:, 5:] == np.arange(classes))
    else:
        raise Refusal(
            f"Its output has the shape {[1, *output.shape]}, which is no known layout for the "
            f"classes animal, person and vehicle. {_WANTED}"
        )
    centres, sizes = boxes[:, :2], boxes[:, 2:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), scores


def _suppress(edges: Values, scores: Values) -> list[int]:
    """Non-maximum suppression, whatever the class."""
    areas = (edges[:, 2:] - edges[:, :2]).prod(axis=1)
    rest = np.flatnonzero((scores >= LEAST_SCORE) & np.isfinite(areas))
    rest, kept = rest[np.argsort(-scores[rest], kind="stable")][:_MOST_CANDIDATES], list[int]()
    while len(rest) and len(kept) < MOST_BOXES:
        best, rest = rest[0], rest[1:]
        starts = np.maximum(edges[best, :2], edges[rest, :2])
        shared = (np.minimum(edges[best, 2:], edges[rest, 2:]) - starts).clip(0).prod(axis=1)
        rest = rest[shared <= _SAME_THING * (areas[best] + areas[rest] - shared)]
        kept.append(int(best))
    return kept


def _score_distance(first: Values, second: Values) -> float:
    """Sorted, since a layout that ranks its rows may rank them differently."""
    ours, theirs = (np.sort(_rows(output)[1], axis=0) for output in (first, second))
    return float(np.abs(ours - theirs).max(initial=0))
