"""COCO Camera Traps. Its annotations are labels, so a prediction is only a field of its image."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from edge_agoe import __version__
from edge_agoe.formats.kinds import EMPTY
from edge_agoe.formats.label_rows import LabelRow, as_count, as_taken
from edge_agoe.formats.survey import ImageRecord, Survey
from edge_agoe.formats.visits import in_events


class _Image(BaseModel, coerce_numbers_to_str=True):
    id: str
    file_name: str
    sha256: str = ""  # ours
    datetime: Any = None


class _Category(BaseModel, coerce_numbers_to_str=True):
    id: str
    name: str


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    category_id: str
    count: Any = None
    label_source: str = ""  # ours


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
        where = f"image {number}", image.file_name
        taken = as_taken(image.datetime)
        if not notes[image.id]:
            yield LabelRow(*where, "")
        for note in notes[image.id]:
            count, machine = as_count(note.count), note.label_source == "machine"
            yield LabelRow(
                *where, names[note.category_id], image.sha256, count, machine, taken=taken
            )


def document(survey: Survey) -> dict[str, Any]:
    labels = [(record, label) for record in survey.files for label in record.labels]
    names = [EMPTY, *sorted({label.species for _, label in labels} - {EMPTY})]
    categories = {name: number for number, name in enumerate(names)}
    annotations, given = [], defaultdict[int, int](int)
    for record, label in labels:
        given[record.image] += 1
        annotation = {
            "id": f"{record.sha256}-{given[record.image]}",
            "image_id": record.sha256,
            "category_id": categories[label.species],
            "sequence_level_annotation": False,
            "label_source": label.source,
        }
        annotations.append(annotation | ({"count": label.count} if label.count else {}))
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
    image = {
        "id": record.sha256,
        "file_name": record.file,
        "sha256": record.sha256,
        "width": record.width,
        "height": record.height,
        "location": survey.cameras[record.camera].name,
        "seq_id": str(record.event),
    }
    if record.dated:
        image["datetime"] = record.taken.isoformat(" ")
    if guess := record.prediction:
        image |= {"prediction": guess.species, "confidence": guess.confidence}
    return image
