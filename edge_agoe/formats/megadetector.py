"""MegaDetector's results: out for Timelapse and AddaxAI, and in as machine labels."""

import mimetypes
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from edge_agoe import __version__
from edge_agoe.formats.label_rows import STATION_BOXES, LabelRow, as_box
from edge_agoe.records.boxes import WHOLE
from edge_agoe.records.images import Identification, ImageRecord, Survey
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, HUMAN, VEHICLE
from edge_agoe.records.species import names_a_group, names_in, parse_species

# Boxes from here up are objects, unless the file has its own threshold. An image is empty only if
# it has none half as sure.
DETECTION_THRESHOLD = 0.2

CATEGORIES = {ANIMAL: "1", HUMAN: "2", VEHICLE: "3"}

Score = Annotated[float, Field(ge=0, le=1.001)]


class _Detection(BaseModel, coerce_numbers_to_str=True):
    category: str
    conf: Annotated[float, Field(ge=-1.001, le=1.001)]  # made negative if it is a repeat
    bbox: tuple[float, float, float, float] = WHOLE[:4]
    frame_number: int | None = None
    box_source: str = ""  # ours
    classifications: list[tuple[str, Score]] | None = None
    person_as: str | None = None  # ours: the ranger's own word


class _Image(BaseModel):
    file: str
    detections: list[_Detection] | None = None
    failure: str | None = None
    sha256: str = ""  # ours, like the next
    label_source: str = ""


class _Metadata(BaseModel):
    typical_detection_threshold: Annotated[float, Field(gt=0, le=1)] | None = None


class _Info(BaseModel):
    detector: object = None
    classifier: object = None
    detector_metadata: _Metadata | None = None


class _Results(BaseModel):
    info: _Info | None = None
    detection_categories: dict[str, str]
    classification_categories: dict[str, str] = {}
    classification_category_descriptions: dict[str, str] = {}
    images: list[_Image]


def read(document: Any) -> Iterator[LabelRow]:
    results = _Results.model_validate(document)
    info = results.info or _Info()
    model = " and ".join(n for n in (info.detector, info.classifier) if n and isinstance(n, str))
    own = info.detector_metadata and info.detector_metadata.typical_detection_threshold
    threshold = own or DETECTION_THRESHOLD
    for number, image in enumerate(results.images, 1):
        place = f"image {number}"
        open_row = LabelRow(place, image.file, "", image.sha256, machine=True, model=model)
        boxes = [b for b in image.detections or () if b.category in results.detection_categories]
        surest = max((box.conf for box in image.detections or ()), default=0)
        if image.failure or image.detections is None or image.label_source == "prediction":
            yield open_row
        elif surest < threshold / 2:
            yield replace(open_row, species=EMPTY)
        else:
            boxes = [box for box in boxes if box.conf >= threshold]
            yield from _rows(boxes, results, open_row) or [open_row]


def _rows(boxes: list[_Detection], results: _Results, row: LabelRow) -> list[LabelRow]:
    rows = [_name(box, results, row) for box in boxes]
    seen = [pair for pair in zip(boxes, rows, strict=True) if not _is_nothing(pair[1].species)]
    if not seen:
        return rows[:1]
    boxes, rows = [box for box, _ in seen], [each for _, each in seen]
    people = {HUMAN, *(box.person_as for box in boxes)}
    named = [each for each in rows if each.species not in (ANIMAL, VEHICLE, *people)]
    named = [each for each in named if not _is_coarse(each)] or named
    if named:  # a box that the classifier was unsure of is most often another of the same animal
        surest = max(named, key=lambda each: each.confidence or 0)
        rows = [surest if _is_coarse(each) else each for each in rows]
    # In a clip, only the frame with the most boxes is counted.
    fullest = [number for number, _ in Counter(box.frame_number for box in boxes).most_common(1)]
    for place, box in enumerate(boxes):
        edges = as_box(box.bbox)
        if edges and box.frame_number in fullest and box.box_source != STATION_BOXES:
            rows[place] = replace(rows[place], count=1, box=edges.scored(min(1, box.conf)))
    return rows


def _is_nothing(name: str) -> bool:
    return parse_species(name) == {EMPTY}


def _is_coarse(row: LabelRow) -> bool:
    return row.taxon.is_group or row.species in (ANIMAL, "") or names_a_group(row.species.lower())


def _name(box: _Detection, results: _Results, row: LabelRow) -> LabelRow:
    kind = results.detection_categories[box.category]
    if kind == "person" or not box.classifications:
        species = box.person_as or HUMAN if kind == "person" else kind
        return replace(row, species=species, confidence=min(1, box.conf))
    category, score = max(box.classifications, key=lambda pair: pair[1])
    common, taxon = names_in(results.classification_categories[category])
    if not taxon.scientific_name:
        _, taxon = names_in(results.classification_category_descriptions.get(category, ""))
    return replace(row, species=common, confidence=min(1, score), taxon=taxon)


def document(survey: Survey) -> dict[str, Any]:
    names = {each.species for record in survey.files for each in record.best}
    animals = sorted(name for name in names - {ANIMAL, CANT_TELL} if survey.kind(name) == ANIMAL)
    classes = {name: str(number) for number, name in enumerate(animals)}
    failed = [_failed(file, cause) for file, cause in survey.failures.items()]
    return {
        "info": {
            "format_version": "1.6",
            "detector": f"edge-agoe {__version__}",
            "detector_metadata": {"typical_detection_threshold": DETECTION_THRESHOLD},
        },
        "detection_categories": {"1": "animal", "2": "person", "3": "vehicle"},
        "classification_categories": {number: name for name, number in classes.items()},
        "images": [_image(record, survey, classes) for record in survey.files] + failed,
    }


def _image(record: ImageRecord, survey: Survey, classes: Mapping[str, str]) -> dict[str, Any]:
    image: dict[str, Any] = {"file": record.file, "sha256": record.sha256}
    if record.clip:
        image |= {"frame_rate": record.clip.frame_rate, "frames_processed": record.clip.sampled}
    if not record.best:  # an empty list would call it blank
        return image | {"failure": "The station cannot say what it shows yet.", "detections": None}
    present = (each for each in record.best if each.species != EMPTY)
    boxes = [box for each in present for box in _boxes(each, survey, classes)]
    if record.clip:
        boxes = [box | {"frame_number": record.clip.frame} for box in boxes]
    return image | {"label_source": record.best[0].source, "detections": boxes}


def _failed(file: str, cause: str) -> dict[str, Any]:
    """The format wants these two of every video, even one that could not be read."""
    is_video = (mimetypes.guess_type(f"/{file}")[0] or "").startswith("video/")
    frames = {"frame_rate": -1, "frames_processed": []} if is_video else {}
    return {"file": file, "failure": cause, "detections": None} | frames


def _boxes(
    what: Identification, survey: Survey, classes: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    kind = survey.kind(what.species)
    score = 1.0 if what.confidence is None else round(what.confidence, 3)
    shared: dict[str, Any] = {}
    if what.species in classes:
        shared["classifications"] = [[classes[what.species], score]]
    elif kind == HUMAN:
        shared["person_as"] = what.species
    if what.has_station_boxes:
        shared["box_source"] = STATION_BOXES
    for box in what.boxes or [WHOLE.scored(score)]:
        # A reader's threshold must not turn into a blank what the station calls an animal.
        presence = max(round(box.score, 3), DETECTION_THRESHOLD)
        yield {"category": CATEGORIES[kind], "conf": presence, "bbox": box[:4]} | shared
