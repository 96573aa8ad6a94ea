"""Images with all that is known of them, for the page, the report and the exports."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from edge_agoe.records.boxes import Box, as_boxes
from edge_agoe.records.images import Clip, FailedFile, Identification, ImageRecord, Source
from edge_agoe.records.kinds import EMPTY, PEOPLE, VEHICLE
from edge_agoe.records.species import UNKNOWN
from edge_agoe.records.tags import as_groups
from edge_agoe.store.database import Table
from edge_agoe.store.selection import BY_RANGER, COARSE, EVERYTHING, Selection

WALKED_FRAMES = 5000

_IMAGES = "images left join predictions on predictions.image = images.id"
_LABELS = f"""(
    select json_group_array(json_array(
        labels.species, machine, count, labels.confidence, json(boxes), labels.model, json(tags),
        {COARSE}
    )) from labels where image = images.id and current
)"""
_OBSERVATIONS = """(
    select json_group_array(json_array(id, json(box), seen.species, seen.confidence))
    from observations as seen where image = images.id
)"""
_DETECTED = "exists (select 1 from detections where image = images.id and kept is not null)"


class Records(Table):
    def select(
        self, selection: Selection = EVERYTHING, *, by_arrival: bool = False
    ) -> Iterator[ImageRecord]:
        """In order of time, or else of arrival."""
        where, parameters = selection.where()
        sql = f"""
            select images.id, images.sha256, folder, file, width, height, deployment, event,
                moment, captured_at, {_LABELS}, species, confidence, first_species,
                first_confidence, clips.sha256, frame_rate, clip_frame, camera_time, model,
                first_model, novel, drawn, {_DETECTED}, checkable, dated_by_name, {_OBSERVATIONS}
            from {_IMAGES} left join clips on clips.id = clip
            where failure is null and {where} order by {"" if by_arrival else "moment,"} images.id
        """
        return map(_record, self._db.stream(sql, *parameters))

    def get(self, image: int) -> ImageRecord:
        (record,) = self.select(Selection(images=[image]))
        return record

    def failures(self, selection: Selection = EVERYTHING) -> list[FailedFile]:
        """In order of arrival."""
        where, parameters = selection.where()
        sql = f"""
            select id, folder, file, failure from {_IMAGES}
            where sha256 is null and {where} order by id
        """
        return [FailedFile(*row) for row in self._db.stream(sql, *parameters)]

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
        return set(self._db.column(sql, json.dumps(list(species))))


def _record(row: tuple[Any, ...]) -> ImageRecord:
    observed, prediction = _observed(json.loads(row[26])), _prediction(*row[11:13])
    labels = [_label(*each) for each in sorted(json.loads(row[10]))]
    fields: list[Any] = [
        *row[:10],
        tuple(each if each.own_boxes else _boxed(each, labels, observed) for each in labels),
        replace(prediction, boxes=observed[0].boxes) if prediction and observed else prediction,
        _prediction(*row[13:15]),
        Clip(*row[15:18]) if row[15] else None,
        *row[18:21],
        *(None if flag is None else bool(flag) for flag in row[21:26]),
        tuple(observed[1:]),
    ]
    return ImageRecord(*fields)


def _label(
    species: str,
    machine: int,
    count: int | None,
    confidence: float | None,
    boxes: list[Any] | None,
    model: str | None,
    tags: list[Any] | None,
    coarse: int,
) -> Identification:
    source: Source = "machine" if machine else "ranger"
    drawn = as_boxes(boxes or ())
    rest = boxes is not None, model, as_groups(tags), bool(coarse)
    return Identification(species, source, count, confidence, drawn, *rest)


def _observed(rows: list[Any]) -> list[Identification]:
    """One for each species, in the order of their best boxes."""
    species: dict[str, Identification] = {}
    for _, box, name, confidence in sorted(rows):
        if known := species.get(name) or _prediction(name, confidence):
            species[name] = replace(known, boxes=(*known.boxes, Box(*box)))
    return list(species.values())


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
