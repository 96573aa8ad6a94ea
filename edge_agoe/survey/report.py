"""A station's report, which adds its pictures and its accuracy to the survey's figures."""

import base64
import io
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import islice

from edge_agoe.accuracy.benefit import describe
from edge_agoe.predict.completion import complete
from edge_agoe.records.boxes import Box
from edge_agoe.records.images import Identification, ImageRecord
from edge_agoe.records.visits import Visit
from edge_agoe.report.accuracy import score
from edge_agoe.report.render import Report
from edge_agoe.station.state import Station
from edge_agoe.store.copies import Copies
from edge_agoe.store.selection import Selection
from edge_agoe.survey.records import read_study
from edge_agoe.vision.crops import with_boxes

BEST_FRAMES = 3
PICTURED_SPECIES = 60

_PICTURE_SIDE = 400


def render_report(
    station: Station,
    selection: Selection,
    independence: float,
    *,
    with_people: bool = False,
    exact_positions: bool = False,
) -> str:
    store = station.store
    selection = complete(station, selection, check_all=station.people.hide and not with_people)
    hidden = None if with_people else station.people.hidden()
    study = read_study(store)
    if hidden:
        study = replace(study, not_species={*study.not_species, *hidden.species})
    report = Report(study, replace(selection, hidden=hidden), independence)
    pictured = {r.image for each in report.visits.values() for visit in each for r in visit.records}
    pictured = pictured if with_people else station.people.shareable(pictured)
    commonest = islice(report.visits.items(), PICTURED_SPECIES)
    return report.render(
        people="pictured" if with_people else "left out" if hidden else "counted",
        exact_positions=exact_positions,
        failed=len(store.records.failures(selection)),
        pictures={
            name: _pictures(store.copies, each, pictured) for name, each in commonest if each
        },
        scores=score(report.records),
        benefit=describe(store.rounds.current_benefit(), store.skipping.saving()),
    )


def _pictures(
    copies: Copies, visits: Sequence[Visit], allowed: Container[int]
) -> list[tuple[str, ImageRecord, Visit]]:
    """From different visits. A ranger's come first, and then the surest and largest animals."""
    species = visits[0].what.species

    def what(record: ImageRecord) -> Identification:
        return next(each for each in record.best if each.species == species)

    def merit(record: ImageRecord) -> tuple[bool, float, float]:
        guess = record.prediction
        sureness = (guess.confidence or 0) if guess and guess.species == species else 0
        return record.by_ranger, what(record).clarity[1] * (1 + sureness), sureness

    shown = (([r for r in each.records if r.image in allowed], each) for each in visits)
    best = [(max(records, key=merit), each) for records, each in shown if records]
    best.sort(key=lambda pair: merit(pair[0]), reverse=True)
    kept = islice((pair for pair in best if copies.has(pair[0].image)), BEST_FRAMES)
    return [
        (_inline(copies.of(record.image), what(record).boxes), record, visit)
        for record, visit in kept
    ]


def _inline(small_copy: bytes, boxes: Sequence[Box]) -> str:
    file = io.BytesIO()
    with with_boxes(small_copy, ((box, "") for box in boxes)) as image:
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        image.save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
