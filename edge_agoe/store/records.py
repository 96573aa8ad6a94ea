"""Images with all that is known of them, for the page, the report and the exports."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from sqlite3 import Row
from typing import Any

from edge_agoe.records.boxes import Box, as_boxes
from edge_agoe.records.images import Clip, FailedFile, Identification, ImageRecord
from edge_agoe.records.kinds import EMPTY, PEOPLE, VEHICLE
from edge_agoe.records.species import UNKNOWN
from edge_agoe.records.tags import as_groups
from edge_agoe.store.database import Table
from edge_agoe.store.selection import BY_RANGER, COARSE, EVERYTHING, Selection

WALKED_FRAMES = 5000

_IMAGES = "images left join predictions on predictions.image = images.id"
_LABELS = f"""(
    select json_group_array(json_object(
        'species', labels.species, 'source', iif(machine, 'machine', 'ranger'), 'count', count,
        'confidence', labels.confidence, 'boxes', json(boxes), 'model', labels.model,
        'tags', json(tags), 'coarse', {COARSE}
    )) from labels where image = images.id and current
)"""
_OBSERVATIONS = """(
    select json_group_array(json_array(id, json(box), seen.species, seen.confidence, seen.rollup))
    from observations as seen where image = images.id
)"""


class Records(Table):
    def select(
        self, selection: Selection = EVERYTHING, *, by_arrival: bool = False, refine: bool = True
    ) -> Iterator[ImageRecord]:
        """In order of time, or else of arrival. Unless `refine`, no label gives way."""
        where, parameters = selection.where()
        sql = f"""
            select images.id, images.sha256, folder, file, width, height, deployment, event,
                moment, captured_at, camera_time, dated_by_name, drawn, checkable,
                species, confidence, model, novel, first_species, first_confidence, first_model,
                rollup, checked_species, checked_rollup,
                clips.sha256 as clip, frame_rate, clip_frame,
                exists (
                    select 1 from detections where image = images.id and kept is not null
                ) as detected,
                {_LABELS} as labels, {_OBSERVATIONS} as observed,
                iif({refine:d}, (
                    select json_group_array(json_array(coarser, finer))
                    from ({selection.refinements()})
                ), '[]') as refinements
            from {_IMAGES} left join clips on clips.id = clip
            where failure is null and {where} order by {"" if by_arrival else "moment,"} images.id
        """
        return (_record(row, selection.guesses) for row in self._db.named_rows(sql, *parameters))

    def get(self, image: int, *, guesses: bool = True) -> ImageRecord:
        (record,) = self.select(Selection(images=[image], guesses=guesses))
        return record

    def failures(self, selection: Selection = EVERYTHING) -> list[FailedFile]:
        """In order of arrival."""
        where, parameters = selection.where()
        sql = f"""
            select id as image, folder, file, failure as cause from {_IMAGES}
            where sha256 is null and {where} order by id
        """
        return [FailedFile(**row) for row in self._db.named_rows(sql, *parameters)]

    def species(self) -> set[str]:
        sql = """
            select species from labels where current
            union select species from predictions union select species from observations
        """
        return set(self._db.column(sql))

    def latest_events(self, selection: Selection, start: int | None, limit: int) -> dict[int, int]:
        """Each with its last selected image, in that order. `start` is such an image.

        A short walk finds the common ones, and indexes the rare.
        """
        (where, parameters), (shortlist, more) = selection.where(), selection.shortlist()
        place = self._db.rows("select moment, id from images where id = ?", start) or [(1e18, 0)]
        earlier, order = "(moment, images.id) <= (?, ?)", "order by moment desc, images.id desc"
        sql = f"select moment from images where {earlier} {order} limit 1 offset {WALKED_FRAMES}"
        end = self._db.value(sql, *place[0]) if shortlist != "true" else None
        select = f"select event, images.id from {_IMAGES} where {where} and"
        walk = f"{select} {earlier} and moment >= ? {order}"
        rows = self._db.stream(walk, *parameters, *place[0], -1e18 if end is None else end)
        if end is not None:
            rest = f"{select} +moment < ? and {shortlist} order by +moment desc, images.id desc"
            rows = chain(rows, self._db.stream(rest, *parameters, end, *more))
        found: dict[int, int] = {}
        for event, image in rows:
            if len(found) == limit:
                break
            found.setdefault(event, image)
        return found

    def newest_images(self, selection: Selection, before: int | None, limit: int) -> list[int]:
        where, parameters = selection.where()
        sql = f"""
            select id from {_IMAGES}
            where id < coalesce(?, 9e18) and failure is null and {where} order by id desc limit ?
        """
        return self._db.column(sql, before, *parameters, limit)

    def events_with(self, species: Collection[str], within: int | None = None) -> set[int]:
        """By a label, or by a prediction that no ranger has overruled. `within` is one event."""
        scope = "true" if within is None else f"event = {within:d}"
        among = "species in (select value from json_each(?1))"
        sql = f"""
            select event from labels join images on images.id = image
            where current and {among} and {scope}
            union select event from predictions join images on images.id = image
            where {among} and not {BY_RANGER} and {scope}
            union select event from observations join images on images.id = image
            where {among} and not {BY_RANGER} and {scope}
        """
        return set(self._db.column(sql, species))


def _record(row: Row, guesses: bool) -> ImageRecord:
    predicted = _observed(observed := _parsed(row["observed"]))
    if not predicted and (whole := _prediction(row["species"], row["confidence"])):
        predicted = [whole]
    labels = sorted((_label(**each) for each in _parsed(row["labels"])), key=attrgetter("species"))
    if refinements := _parsed(row["refinements"]):
        labels, predicted = [], _refined(predicted, labels, refinements)
    labels = [each if each.own_boxes else _boxed(each, labels, predicted) for each in labels]
    if not guesses:
        rollups = {row["species"]: row["rollup"]} | {each[2]: each[-1] for each in observed}
        predicted = _rolled_up(predicted, rollups)
    checked = _prediction(row["checked_species"], None)
    return ImageRecord(
        image=row["id"],
        sha256=row["sha256"],
        folder=row["folder"],
        file=row["file"],
        width=row["width"],
        height=row["height"],
        deployment=row["deployment"],
        event=row["event"],
        moment=row["moment"],
        captured_at=row["captured_at"],
        labels=tuple(labels),
        prediction=predicted[0] if predicted else None,
        also_predicted=tuple(predicted[1:]),
        first_prediction=_prediction(row["first_species"], row["first_confidence"]),
        clip=row["clip"] and Clip(row["clip"], row["frame_rate"], row["clip_frame"]),
        camera_time=row["camera_time"],
        model=row["model"],
        first_model=row["first_model"],
        novel=None if (novel := row["novel"]) is None else bool(novel),
        in_sample=bool(row["drawn"]),
        detected=bool(row["detected"]),
        checkable=bool(row["checkable"]),
        before_label=checked and _as_group(checked, row["checked_rollup"]),
        dated_by_name=bool(row["dated_by_name"]),
    )


def _parsed(array: str) -> list[Any]:
    """Most are empty, and an export reads them all."""
    return [] if array == "[]" else list(json.loads(array))


def _label(boxes: Any, tags: Any, coarse: int, **plain: Any) -> Identification:
    drawn, groups = as_boxes(boxes or ()), as_groups(tags)
    return Identification(
        **plain, boxes=drawn, own_boxes=boxes is not None, groups=groups, coarse=bool(coarse)
    )


def _refined(
    predicted: Sequence[Identification],
    labels: Sequence[Identification],
    refinements: Sequence[Sequence[str]],
) -> list[Identification]:
    """The predictions, with all else that the labels say: boxes, counts, people and vehicles."""
    said = {each.species: each for each in predicted}
    for label in labels:
        names = {finer for vague, finer in refinements if vague == label.species}
        name, *others = names or [label.species]
        if not others:  # among several species, the label's boxes are shared out already
            own = said.get(name) or replace(label, source="prediction", model=None)
            boxes = label.boxes or own.boxes
            said[name] = replace(own, count=label.count, boxes=boxes, groups=label.groups)
    return list(said.values())


def _observed(rows: list[Any]) -> list[Identification]:
    """One for each species, in the order of their best boxes."""
    species: dict[str, Identification] = {}
    for _, box, name, confidence, _ in sorted(rows):
        if known := species.get(name) or _prediction(name, confidence):
            species[name] = replace(known, boxes=(*known.boxes, Box(*box)))
    return list(species.values())


def _rolled_up(
    guesses: Sequence[Identification], rollups: Mapping[str, str | None]
) -> list[Identification]:
    answers: dict[str, Identification] = {}
    for each in (_as_group(guess, rollups.get(guess.species)) for guess in guesses):
        known = answers.get(each.species)
        answers[each.species] = replace(known, boxes=known.boxes + each.boxes) if known else each
    return list(answers.values())


def _as_group(said: Identification, group: str | None) -> Identification:
    return replace(said, species=group, guess=said.species, coarse=True) if group else said


def _boxed(
    label: Identification, labels: Sequence[Identification], observed: Sequence[Identification]
) -> Identification:
    """With the station's boxes of that species. An image's only label takes all the animals'."""
    if label.species == EMPTY:
        return label
    same = [each for each in observed if each.species == label.species]
    animals = [each for each in observed if each.species not in {VEHICLE, *PEOPLE}]
    is_only = len(labels) == 1 and not (same and label.species in {VEHICLE, *PEOPLE})
    boxes = tuple(box for each in (animals if is_only else same) for box in each.boxes)
    return replace(label, boxes=boxes[: label.count])


def _prediction(species: str | None, confidence: float | None) -> Identification | None:
    if species is None or species == UNKNOWN:
        return None
    return Identification(species, "prediction", None, confidence and round(confidence, 4))
