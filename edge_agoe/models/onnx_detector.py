"""A detector's ONNX file, in the layout of YOLOv5, of YOLOv8 and later, or of RT-DETR."""

import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from edge_agoe.errors import Refusal
from edge_agoe.models.network import EIGHT_BITS, Network, ParityCheck, Values, as_refusal
from edge_agoe.models.onnx_encoder import sample_image
from edge_agoe.models.providers import CPU
from edge_agoe.records.boxes import KINDS, MOST_BOXES, Box, Detection, Kind
from edge_agoe.vision.decode import as_planes

# Far below any threshold, because a weak box around something that moves is often right.
LEAST_SCORE = 0.01
MAX_SIDE = 2048
PADDING = "padding"  # in the file's metadata: "corner" if the picture goes at the top left

_USUAL_SIDE = 640  # for a file that takes any size, and names none
_GREY = 114
_SAME_THING = 0.45  # the overlap at which the weaker of two boxes is dropped
_MOST_CANDIDATES = 3000
_MOST_FINAL_ROWS = 1000  # more rows of six numbers are YOLOv5's, with one class
_LARGEST_FRACTION = 2  # a model whose boxes all stay below this gives fractions, and not pixels
_MAX_GPU_DISAGREEMENT = 0.05  # of a score, or of the input's side
_COMPARED = 9  # candidates, whose boxes a GPU must reproduce
_NAMES: dict[str, Kind] = {kind: kind for kind in KINDS} | {"person": "human"}
_WANTED = "Give a MegaDetector from YOLOv5, YOLOv8 or later, or RT-DETR, with no NMS step."


class OnnxDetector:
    """A `Detector`. A file that it cannot use is refused here, and not at the first frame."""

    def __init__(self, onnx: bytes, provider: str = "auto", engines: Path | None = None) -> None:
        with as_refusal("It is not a whole ONNX model"):
            self._network = network = Network(onnx)
        metadata = network.metadata
        self._size = _input_size(network.shape, metadata)
        self._kinds, self._centred = _kinds(metadata), metadata.get(PADDING) != "corner"
        self.side, self._stretched = max(self._size), False
        sample, _ = self._letterbox(sample_image())
        with as_refusal("It does not run on an image"):
            (output,) = network.run([sample])
        boxes, scores, is_final = _columns(output)
        if not (np.isfinite(boxes).all() and ((scores >= 0) & (scores < 1.01)).all()):
            raise Refusal(f"Its output is not boxes with scores from 0 to 1. {_WANTED}")
        self._in_fractions = 0 < np.abs(boxes).max(initial=0) < _LARGEST_FRACTION
        self._stretched = self._in_fractions and is_final  # as RT-DETR was trained
        engine = engines and engines / hashlib.sha256(onnx).hexdigest()
        check = ParityCheck(sample, self._distance, _MAX_GPU_DISAGREEMENT)
        if EIGHT_BITS in metadata and network.has_better_provider(provider):
            from edge_agoe.models.onnx_files import in_floats

            network = Network(onnx := in_floats(onnx))
        network.accelerate(onnx, provider, check, network.batch, engine)
        if network.provider != CPU:
            self._network = network

    def detect(self, jpeg: bytes) -> list[Detection]:
        """The surest first."""
        pixels, (left, top, width, height) = self._letterbox(jpeg)
        edges, scores = self._rows(self._network.run([pixels])[0])
        if not (np.isfinite(scores).all() and np.isfinite(edges[scores.any(axis=1)]).all()):
            raise FloatingPointError("Its output is not finite")
        edges = (edges - [left, top, left, top]) / [width, height, width, height]
        best = scores.max(axis=1, initial=0).clip(max=1)
        return [
            Detection(box.scored(best[row]), self._kinds[int(scores[row].argmax())])
            for row in _suppress(edges, best)
            if (box := Box.clipped(*edges[row, :2], *(edges[row, 2:] - edges[row, :2])))
        ]

    def _rows(self, output: Values) -> tuple[Values, Values]:
        """A row for each candidate: its edges in pixels, and its score for each class."""
        boxes, scores, is_final = _columns(output)
        if self._in_fractions:
            boxes = boxes * (2 * self._size)
        elif is_final:  # YOLOv10 gives edges, and all the others a centre and a size
            return boxes, scores
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        return np.hstack([centres - sizes / 2, centres + sizes / 2]), scores

    def _distance(self, output: Values, expected: Values) -> float:
        """From the best expected candidates to the nearest, as rows may come in another order."""
        ours, theirs = (
            np.hstack([edges / self.side, scores])
            for edges, scores in map(self._rows, (output, expected))
        )
        best = theirs[np.argsort(-theirs[:, 4:].max(axis=1))[:_COMPARED]]
        nearest = [np.abs(ours - row).max(axis=1).min() for row in best]
        scores = (np.sort(rows[:, 4:], axis=0) for rows in (ours, theirs))
        return float(np.max([np.abs(np.subtract(*scores)).max(), np.median(nearest)]))

    def _letterbox(self, jpeg: bytes) -> tuple[Values, tuple[int, int, int, int]]:
        """The input, and where the picture lies in it."""
        canvas = Image.new("RGB", self._size, (_GREY,) * 3)
        with Image.open(io.BytesIO(jpeg)) as picture:
            scale = min(canvas.width / picture.width, canvas.height / picture.height)
            fitted = (max(1, round(side * scale)) for side in picture.size)
            width, height = self._size if self._stretched else fitted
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


def _columns(output: Values) -> tuple[Values, Values, bool]:
    """Each candidate's box and its score for each class, and whether it has only the final few."""
    output, classes = np.asarray(output, np.float32), len(KINDS)
    rows, columns = output.shape if output.ndim == 2 else (-1, -1)
    if rows == 4 + classes:  # YOLOv8, 9 and 11
        return output[:4].T, output[4:].T, False
    if columns == 5 + classes:  # YOLOv5, whose fifth number is objectness
        return output[:, :4], output[:, 4:5] * output[:, 5:], False
    if columns == 4 + classes and rows <= _MOST_FINAL_ROWS:  # RT-DETR's earlier exports
        return output[:, :4], output[:, 4:], True
    if columns == 6 and rows <= _MOST_FINAL_ROWS:  # YOLOv10 and RT-DETR: a score and a class
        is_class = output[:, 5:] == np.arange(classes)
        if not is_class[output[:, 4] > 0].any(axis=1).all():
            raise Refusal(f"It has other classes than animal, person and vehicle. {_WANTED}")
        return output[:, :4], output[:, 4:5] * is_class, True
    raise Refusal(
        f"Its output has the shape {[1, *output.shape]}, which is no known layout for the "
        f"classes animal, person and vehicle. {_WANTED}"
    )


def _suppress(edges: Values, scores: Values) -> list[int]:
    """Non-maximum suppression, whatever the class."""
    areas = (edges[:, 2:] - edges[:, :2]).prod(axis=1)
    rest = np.flatnonzero(scores >= LEAST_SCORE)
    rest, kept = rest[np.argsort(-scores[rest], kind="stable")][:_MOST_CANDIDATES], list[int]()
    while len(rest) and len(kept) < MOST_BOXES:
        best, rest = rest[0], rest[1:]
        starts = np.maximum(edges[best, :2], edges[rest, :2])
        shared = (np.minimum(edges[best, 2:], edges[rest, 2:]) - starts).clip(0).prod(axis=1)
        rest = rest[shared <= _SAME_THING * (areas[best] + areas[rest] - shared)]
        kept.append(int(best))
    return kept
