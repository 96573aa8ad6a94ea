"""SpeciesNet's results, as machine labels. A run may have used its classifier or detector alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_rows import LabelRow, as_box
from edge_agoe.formats.megadetector import CATEGORIES, DETECTION_THRESHOLD, Score
from edge_agoe.records.kinds import ANIMAL, EMPTY, HUMAN, VEHICLE
from edge_agoe.records.species import names_in, parse_species

_KINDS = {number: kind for kind, number in CATEGORIES.items()}


class _Classes(BaseModel):
    classes: list[str] = []  # the likeliest first
    scores: list[Score] = []


class _Detection(BaseModel):
    category: str
    conf: Score
    bbox: tuple[float, float, float, float]


class _Prediction(BaseModel, protected_namespaces=()):
    filepath: str
    prediction: str | None = None  # missing where the image failed, or the run had no ensemble
    prediction_score: Score | None = None
    classifications: _Classes | None = None
    detections: list[_Detection] | None = None
    model_version: object = ""


class _Results(BaseModel):
    predictions: list[_Prediction]


def read(document: Any) -> list[LabelRow]:
    results = enumerate(_Results.model_validate(document).predictions, 1)
    rows = [row for number, each in results for row in _rows(f"prediction {number}", each)]
    if not any(row.species for row in rows):
        raise Refusal("SpeciesNet has no result for any image in that file. Run it again.")
    return rows


def _rows(place: str, given: _Prediction) -> Iterator[LabelRow]:
    said, score = given.prediction, given.prediction_score
    if said is None and (classes := given.classifications):
        said, score = next(zip(classes.classes, classes.scores, strict=False), (None, None))
    common, taxon = names_in(said or "")
    model = f"SpeciesNet {given.model_version or ''}".strip()
    row = LabelRow(place, given.filepath, common, machine=True, taxon=taxon, model=model)
    row, names = replace(row, confidence=score and min(1, score)), parse_species(common)
    found = [each for each in given.detections or () if each.category in _KINDS]
    if said is None and given.detections is not None:
        is_empty = all(each.conf < DETECTION_THRESHOLD / 2 for each in found)
        row = replace(row, species=EMPTY * is_empty)
    kind = next((name for name in (HUMAN, VEHICLE, EMPTY) if name in names), ANIMAL)
    sure = [each for each in found if each.conf >= DETECTION_THRESHOLD and kind != EMPTY]
    for each in sure:
        box, own = as_box(each.bbox), row
        if not names or _KINDS[each.category] != kind:
            if names and (each.conf < 0.7 or _KINDS[each.category] == ANIMAL):
                continue  # its ensemble believes only a sure box over its classifier
            own = LabelRow(place, row.file, _KINDS[each.category], machine=True, model=model)
            own = replace(own, confidence=min(1, each.conf))
        yield replace(own, count=1, box=box and box.scored(min(1, each.conf)))
    yield row
