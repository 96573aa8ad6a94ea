"""The CSV export: one row for each image, and one for each file that could not be read."""

import heapq
from collections.abc import Iterable, Iterator
from typing import TextIO

from edge_agoe.formats.cells import Cell, write_csv
from edge_agoe.formats.species import SEPARATOR, UNKNOWN
from edge_agoe.formats.survey import FailedFile, Identification, ImageRecord

# These are public, in this order. New ones go at the end.
COLUMNS = (
    *("file", "captured_at", "event", "prediction", "confidence", "label", "model", "failure"),
    *("first_prediction", "first_confidence", "first_model", "time_source", "folder", "sha256"),
    *("novel", "label_source", "count", "camera", "clip_frame", "camera_time"),
    *("detections", "other_predictions", "label_model"),
)
_UNKNOWN = Identification(UNKNOWN, "prediction")

Row = dict[str, Cell]


def rows(records: Iterable[ImageRecord], failures: Iterable[FailedFile]) -> Iterator[Row]:
    """Both must be in order of arrival, and so are the rows."""
    both: list[Iterable[ImageRecord | FailedFile]] = [records, failures]
    for each in heapq.merge(*both, key=lambda each: each.image):
        row = {"failure": each.cause} if isinstance(each, FailedFile) else _row(each)
        yield {**dict.fromkeys(COLUMNS), "file": each.file, "folder": each.folder, **row}


def write(table: Iterable[Row], output: TextIO) -> None:
    write_csv(COLUMNS, (map(_rounded, row.values()) for row in table), output)


def _row(record: ImageRecord) -> Row:
    labels, joined = record.labels, f"{SEPARATOR} ".join
    now, first = record.prediction or _UNKNOWN, record.first_prediction or _UNKNOWN
    counts = [str(each.count or "") for each in labels]
    boxes = sum(len(each.boxes) for each in record.best)
    return {
        "captured_at": record.captured_at,
        "event": record.event,
        "prediction": now.species,
        "confidence": now.confidence,
        "label": joined(each.species for each in labels) or None,
        "model": record.model,
        "first_prediction": first.species,
        "first_confidence": first.confidence,
        "first_model": record.first_model,
        "time_source": "exif" if record.dated else "file",
        "sha256": record.sha256,
        "novel": None if record.novel is None else str(record.novel).lower(),
        "label_source": labels[0].source if labels else None,
        "count": joined(counts) if any(counts) else None,
        "camera": record.camera,
        "clip_frame": record.clip.frame if record.clip else None,
        "camera_time": record.camera_time,
        "detections": boxes if boxes or record.detected else None,
        "other_predictions": joined(each.species for each in record.also_predicted) or None,
        "label_model": labels[0].model if labels else None,
    }


def _rounded(value: Cell) -> Cell:
    return f"{value:.4f}" if isinstance(value, float) else value
