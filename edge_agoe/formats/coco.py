"""COCO Camera Traps. Its annotations are labels, so a prediction is only a field of its image."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from edge_agoe import __version__
from edge_agoe.formats.label_rows import STATION_BOXES, LabelRow, as_box, as_count, as_taken
from edge_agoe.records.boxes import Box
from edge_agoe.records.images import ImageRecord, Survey
from edge_agoe.records.kinds import EMPTY
from edge_agoe.records.tags import Tags, read_tags, tag_name
from edge_agoe.records.visits import in_events

log = logging.getLogger(__name__)


class _Image(BaseModel, coerce_numbers_to_str=True):
    id: str
    file_name: str
    sha256: str = ""  # ours
    datetime: Any = None
    width: float | None = None
    height: float | None = None


class _Category(BaseModel, coerce_numbers_to_str=True):
    id: str
    name: str


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    category_id: str
    count: Any = None
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    label_source: str = ""  # ours, like the next two
    box_source: str = ""
    tags: Any = None
    sex: Any = None  # these three are in some of LILA's data sets
    age: Any = None
    behavior: Any = None


class _Dataset(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read(document: Any) -> Iterator[LabelRow]:
    dataset = _Dataset.model_validate(document)
    names = {category.id: category.name for category in dataset.categories}
    notes: dict[str, list[_Annotation]] = {image.id: [] for image in dataset.images}
    for note in dataset.annotations:
        notes[note.image_id].append(note)
    for number, image in enumerate(dataset.images, 1):
        row = LabelRow(f"image {number}", image.file_name, "")
        if not notes[image.id]:
            yield row
        counted = {note.category_id for note in notes[image.id] if note.count and not note.bbox}
        for note in notes[image.id]:
            # A box is one animal, unless the image has a count of its own for them all.
            is_one = note.bbox and not note.box_source and note.category_id not in counted
            yield replace(
                row,
                species=names[note.category_id],
                sha256=image.sha256,
                taken=as_taken(image.datetime),
                count=as_count(note.count) or (1 if is_one else None),
                machine=note.label_source != "ranger",
                unsigned=not note.label_source,  # classifiers' results are converted to COCO too
                box=_box(note, image),
                tags=_tags(note),
            )


def _tags(note: _Annotation) -> Tags:
    given = {"sex": note.sex, "age": note.age, "behaviour": note.behavior}
    given |= note.tags if isinstance(note.tags, dict) else {}
    return read_tags({tag_name(k): v for k, v in given.items() if isinstance(v, str)})


def _box(note: _Annotation, image: _Image) -> Box | None:
    if not note.bbox or note.box_source == STATION_BOXES:
        return None
    width, height = image.width or 0, image.height or 0
    if not (width > 0 and height > 0):
        log.warning("%r has no width and height, so its box is left out.", image.file_name[:200])
        return None
    return as_box(note.bbox, width, height)


def document(survey: Survey) -> dict[str, Any]:
    labels = [(record, label) for record in survey.files for label in record.labels]
    names = [EMPTY, *sorted({label.species for _, label in labels} - {EMPTY})]
    categories = {name: number for number, name in enumerate(names)}
    annotations, given = [], defaultdict[int, int](int)
    parts = ((record, label, *part) for record, label in labels for part in label.parts())
    for record, label, box, count, tags in parts:
        given[record.image] += 1
        annotation: dict[str, Any] = {
            "id": f"{record.sha256}-{given[record.image]}",
            "image_id": record.sha256,
            "category_id": categories[label.species],
            "sequence_level_annotation": False,
            "label_source": label.source,
        }
        if box:
            source = STATION_BOXES if label.has_station_boxes else label.source
            annotation |= {"bbox": _in_pixels(box, record), "box_source": source}
        if count and (label.count or label.own_boxes):
            annotation["count"] = count
        if tags:
            annotation["tags"] = tags
        annotations.append(annotation)
    return {
        "info": {
            "version": "1.0",
            "description": survey.project.title or f"Exported by edge-agoe {__version__}",
        },
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "images": [
            _image(record, survey) | {"seq_num_frames": len(event), "frame_num": place}
            for event in in_events(survey.files)
            for place, record in enumerate(event)
        ],
        "annotations": annotations,
    }


def _image(record: ImageRecord, survey: Survey) -> dict[str, Any]:
    image: dict[str, Any] = {
        "id": record.sha256,
        "file_name": record.file,
        "sha256": record.sha256,
        "width": record.width,
        "height": record.height,
        "location": survey.deployments[record.deployment].site_name,
        "seq_id": str(record.event),
    }
    if record.dated:
        image["datetime"] = record.taken.isoformat(" ")
    if guess := record.prediction:
        image |= {"prediction": guess.species, "best_guess": guess.best_guess}
        image["confidence"] = guess.confidence
    if guess and (record.detected or guess.boxes):
        image["detections"] = [
            {"bbox": _in_pixels(box, record), "score": box.score, "prediction": each.species}
            for each in (guess, *record.also_predicted)
            for box in each.boxes
        ]
    return image


def _in_pixels(box: Box, record: ImageRecord) -> list[float]:
    left, top, right, bottom = (round(at, 2) for at in box.edges(record.width, record.height))
    return [left, top, round(right - left, 2), round(bottom - top, 2)]
