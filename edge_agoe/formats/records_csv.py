"""The CSV export: one row for each image, and one for each file that could not be read."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from typing import TextIO

from edge_agoe.formats.cells import Cell, write_csv
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.images import FailedFile, Identification, ImageRecord
from edge_agoe.records.species import SEPARATOR, UNKNOWN
from edge_agoe.records.tags import OWN_PREFIX, STANDARD, as_cell, names_in_use

# These are public, in this order. New ones go at the end.
COLUMNS = (
    *("file", "captured_at", "event", "prediction", "confidence", "label", "model", "failure"),
    *("first_prediction", "first_confidence", "first_model", "time_source", "folder", "sha256"),
    *("novel", "label_source", "count", "camera", "clip_frame", "camera_time"),
    *("detections", "other_predictions", "label_model", "deployment", "site", *STANDARD),
    "best_guess",
)
_CURRENT = (
    *("prediction", "best_guess", "confidence", "novel"),
    *("other_predictions", "detections", "model"),
)
_UNKNOWN = Identification(UNKNOWN, "prediction")
_NEW = Deployment(state="unassigned")  # for one that the daemon makes during the export

Row = dict[str, Cell]


def rows(
    records: Iterable[ImageRecord],
    failures: Iterable[FailedFile],
    deployments: Mapping[int, Deployment],
) -> Iterator[Row]:
    """The first two must be in order of arrival, and so are the rows."""
    both: list[Iterable[ImageRecord | FailedFile]] = [records, failures]
    for each in heapq.merge(*both, key=lambda each: each.image):
        row: Row = {**dict.fromkeys(COLUMNS), "file": each.file, "folder": each.folder}
        if isinstance(each, FailedFile):
            yield row | {"failure": each.cause}
        else:
            yield row | _row(each, deployments.get(each.deployment, _NEW)) | _tags(each)


def without_predictions(row: Row) -> Row:
    return row | dict.fromkeys(_CURRENT)


def write(table: Iterable[Row], tags: Iterable[str], output: TextIO) -> None:
    columns = [*COLUMNS, *(OWN_PREFIX + name for name in tags if name not in STANDARD)]
    write_csv(columns, ((_rounded(row.get(name)) for name in columns) for row in table), output)


def _tags(record: ImageRecord) -> Row:
    tags = {label.species: label.tags for label in record.labels}
    return {
        name if name in STANDARD else OWN_PREFIX + name: as_cell(
            {species: own.get(name, "") for species, own in tags.items()}
        )
        for name in names_in_use(tags.values())
    }


def _row(record: ImageRecord, deployment: Deployment) -> Row:
    labels, joined = record.labels, f"{SEPARATOR} ".join
    now, first = record.prediction or _UNKNOWN, record.first_prediction or _UNKNOWN
    counts = [str(each.count or "") for each in record.best]
    boxes = sum(len(each.boxes) for each in record.best)
    return {
        "captured_at": record.captured_at,
        "event": record.event,
        "prediction": now.species,
        "best_guess": now.best_guess,
        "confidence": now.confidence,
        "label": joined(each.species for each in labels) or None,
        "model": record.model,
        "first_prediction": first.species,
        "first_confidence": first.confidence,
        "first_model": record.first_model,
        "time_source": record.time_source,
        "sha256": record.sha256,
        "novel": None if record.novel is None else str(record.novel).lower(),
        "label_source": labels[0].source if labels else None,
        "count": joined(counts) if any(counts) else None,
        "camera": deployment.camera or None,
        "clip_frame": record.clip.frame if record.clip else None,
        "camera_time": record.camera_time,
        "detections": boxes if boxes or record.detected else None,
        "other_predictions": joined(each.species for each in record.also_predicted) or None,
        "label_model": labels[0].model if labels else None,
        "deployment": None if deployment.is_unassigned else deployment.name,
        "site": None if deployment.is_unassigned else deployment.site_name,
    }


def _rounded(value: Cell) -> Cell:
    return f"{value:.4f}" if isinstance(value, float) else value
