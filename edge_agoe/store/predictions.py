"""Each image's first prediction, which is kept for good, and its current one."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from edge_agoe.accuracy.season import WEEK_SECONDS, EventTally, week_of, week_start
from edge_agoe.records.boxes import Box
from edge_agoe.records.kinds import ANIMAL, CANT_TELL
from edge_agoe.records.prediction import Observation, Prediction, Sighting
from edge_agoe.records.species import UNKNOWN
from edge_agoe.store.alerts import Alerts
from edge_agoe.store.database import AMONG, Table, quoted
from edge_agoe.store.detections import Detections
from edge_agoe.store.heads import Heads
from edge_agoe.store.second_look import SecondLookState
from edge_agoe.store.selection import COARSE, Selection
from edge_agoe.store.skipping import Skipping

_CHECKED = f"""
    from labels join predictions using (image) join images on images.id = image
    where current and not machine and checkable and labels.species != {quoted(CANT_TELL)}
        and checked_species != {quoted(ANIMAL)}
"""
_TALLY = "count(*) filter (where labels.species = checked_species), count(distinct image)"
_IN_EVENT = "image in (select id from images where event = (select event from images where id = ?))"


class Predictions(Table):
    def put(self, image: int, prediction: Prediction, model: str, version: int) -> None:
        """`predict.settle` is the only caller. An image's first one is also kept for good.

        One with no chances leaves those that the image has.
        """
        rounded = ((name, round(chance, 3)) for name, chance in prediction.chances.items())
        chances = {name: chance for name, chance in sorted(rounded) if chance}
        self._db.write(
            """
            insert into predictions (
                image, first_species, first_confidence, first_model,
                species, confidence, model, version, novel, rollup, chances
            ) values (?1, ?2, ?3, ?4, ?2, ?3, ?4, ?5, ?6, ?8, ?9)
            on conflict (image) do update
            set species = ?2, confidence = ?3, model = ?4, version = ?5, novel = ?6, disputed = ?7,
                rollup = ?8, chances = coalesce(?9, chances)
            """,
            *(image, prediction.species, prediction.confidence, model, version, prediction.novel),
            *(prediction.disputed, prediction.rollup, chances if prediction.chances else None),
        )
        # Accuracy is about species. Counting the detector's `empty` alone would bias it.
        sql = """
            update images set checkable = ?2 where id = ?1 and checkable is not ?2
            and (select checked_species from predictions where image = ?1) is null
        """
        is_about_species = prediction.species not in (ANIMAL, UNKNOWN)
        self._db.write(sql, image, is_about_species and not prediction.without_head)
        self._db.write("delete from observations where image = ?", image)
        for each in prediction.observations:
            self._db.insert("observations", image=image, **vars(each))
        Alerts(self._db).offer(image)
        Skipping(self._db).reconsider(image)

    def outdate(self, image: int) -> None:
        """For when its evidence has changed, which bears on all of its event."""
        self._db.write(f"update predictions set version = 0 where version and {_IN_EVENT}", image)

    def note_label(self, image: int, *, by_ranger: bool) -> None:
        """A label bears on what is scenery, and its boxes take the place of the detector's."""
        sql = f"""
            update predictions set checked_species = species, checked_rollup = rollup
            where checked_species is null and {_IN_EVENT}
        """
        if by_ranger:
            self._db.write(sql, image)
        Detections(self._db).mark_new(image)
        Alerts(self._db).offer(image)
        Skipping(self._db).reopen_event_of(image)
        if self._db.value("select 1 from labels where image = ? and boxes is not null", image):
            SecondLookState(self._db).mark_due(image)

    def outdated(self, version: int, among: Sequence[int] | None, limit: int = -1) -> list[int]:
        """The images whose answers are older than that. With no `among`, from the whole archive."""
        if among is None:
            sql = "select image from predictions where version < ? order by version desc, 1 desc"
            return self._db.column(f"{sql} limit ?", version, limit)
        sql = f"select image from predictions where +version < ? and image {AMONG}"
        return self._db.column(sql, version, among)

    def count_outdated(self) -> int:
        """With those whose boxes are due to be revised."""
        sql = """
            select (select count(*) from predictions where version < ?1) + (
                select count(*) from detections cross join predictions using (image)
                where stale and version >= ?1
            )
        """
        return int(self._db.value(sql, Heads(self._db).version()))

    def current(self, image: int) -> tuple[Prediction, str]:
        """With the backbone that made it."""
        sql = "select box, species, confidence, source, rollup from observations where image = ?"
        rows = self._db.rows(f"{sql} order by id", image)
        boxes = tuple(Observation(Box(*json.loads(box)), *rest) for box, *rest in rows)
        sql = "select species, confidence, novel, disputed, rollup, model from predictions"
        ((*said, disputed, rollup, model),) = self._db.rows(f"{sql} where image = ?", image)
        return replace(
            Prediction(*said), observations=boxes, disputed=bool(disputed), rollup=rollup
        ), model

    def first(self, image: int) -> Prediction:
        sql = "select first_species, first_confidence from predictions where image = ?"
        return Prediction(*self._db.rows(sql, image)[0])

    def recent(self, deployment: int, limit: int) -> list[Sighting]:
        """Of its images that came last, the earliest first. One that is novel needs a label."""
        sql = f"""
            select coalesce(labels.species, last.species),
                iif(labels.id, coalesce(labels.confidence, 1), last.confidence),
                dense_rank() over (partition by event order by last.image) - 1
            from (
                select predictions.*, event from images cross join predictions on image = id
                where deployment = ? order by id desc limit ?
            ) as last
            left join labels on labels.image = last.image and current
                and not (machine and labels.species = {quoted(ANIMAL)} or {COARSE})
            where labels.id or not novel order by last.image
        """
        return [Sighting(*row) for row in self._db.rows(sql, deployment, limit)]

    def count_novel(self) -> int:
        """Unlabelled images that are unlike any labelled one."""
        sql = """
            select count(*) from predictions indexed by novel_predictions where novel
            and not exists (select 1 from labels where image = predictions.image and current)
        """
        return int(self._db.value(sql))

    def count_unnamed(self, selection: Selection) -> int:
        """The events with no label whose guess would be selected, and has been rolled up."""
        where, parameters = replace(selection, guesses=True).where()
        sql = f"""
            select count(distinct event) from images join predictions on image = images.id
            where rollup is not null and {where} and event not in
                (select event from labels join images on images.id = image where current)
        """
        return int(self._db.value(sql, *parameters))

    def accuracy(self) -> tuple[int, int]:
        """How many guesses a ranger's later label confirmed, and how many it checked."""
        right, checked = self._db.rows(f"select {_TALLY} {_CHECKED}")[0]
        return right, checked

    def tallies(self) -> list[EventTally]:
        """Of the frames whose guess could be checked, in their events' order of arrival.

        The unlabelled events between two labelled ones make one tally, counted in an index alone.
        """
        sql = f"""
            with labelled (event, hits, checked) as
                (select event, {_TALLY} {_CHECKED} group by event)
            select event, min(moment), count(*), checked, hits, max(drawn)
            from labelled cross join images using (event) where checkable
            group by event order by event
        """
        if not (labelled := self._db.rows(sql)):
            return []
        events, tallies = [event for event, *_ in labelled], []
        weeks = self._without_others({week_of(moment) for _, moment, *_ in labelled}, events)
        for last, (event, moment, *counts) in zip([0, *events], labelled, strict=False):
            week = week_of(moment) if week_of(moment) in weeks else None
            tallies += [*self._between(last, event), EventTally(week, *counts)]
        return [*tallies, *self._between(events[-1], math.inf)]

    def outcomes(self) -> list[tuple[str, frozenset[str], int]]:
        """Each guess with the ranger's labels that checked it, and how often."""
        sql = f"""
            select checked_species, truth, count(*) from (
                select checked_species, json_group_array(labels.species) as truth {_CHECKED}
                group by image
            ) group by 1, 2
        """
        return [(said, frozenset(json.loads(truth)), n) for said, truth, n in self._db.rows(sql)]

    def accuracy_by_month(self, limit: int) -> list[tuple[str, int, int]]:
        """The same for the latest months of capture, the oldest first."""
        sql = f"""
            select substr(coalesce(captured_at, arrived_at), 1, 7), {_TALLY} {_CHECKED}
            group by 1 order by 1 desc limit ?
        """
        return self._db.rows(sql, limit)[::-1]

    def _between(self, first_event: int, last_event: float) -> list[EventTally]:
        sql = """
            select count(*), count(distinct event) from images
            where checkable and event > ? and event < ?
        """
        ((frames, events),) = self._db.rows(sql, first_event, last_event)
        return [EventTally(None, frames, 0, 0, False, events)] if events else []

    def _without_others(self, weeks: Iterable[int], events: Sequence[int]) -> set[int]:
        """The weeks in which no event began but these."""
        sql = """
            select week.value from json_each(?1) as week where not exists (
                select 1 from images as this
                where moment >= week.value and moment < week.value + ?3 and +checkable
                and +event not in (select value from json_each(?2))
                and not exists (
                    select 1 from images
                    where event = this.event and moment < week.value and +checkable
                )
            )
        """
        starts = list(map(week_start, weeks))
        return set(map(week_of, self._db.column(sql, starts, events, WEEK_SECONDS)))
