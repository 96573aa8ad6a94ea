"""A station's rows, read back as the archive that its own tables are made from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any, TypeVar

from edge_agoe.protocol.survey import (
    ABOUT,
    DEPLOYMENT,
    EVENT,
    FAILURE,
    MAX_NUMBER,
    ROWS,
    About,
    Answer,
    Event,
    Frame,
    as_guess,
)
from edge_agoe.records.boxes import WHOLE
from edge_agoe.records.deployment import Deployment, from_moment
from edge_agoe.records.effort import Doubt
from edge_agoe.records.filters import Filters
from edge_agoe.records.images import Clip, Identification, ImageRecord, Project
from edge_agoe.records.summaries import EventSummary
from edge_agoe.server.store import Store
from edge_agoe.server.store.surveys import SurveyRecord
from edge_agoe.tables.coverage import Coverage

Events = Mapping[int, Event]
Value = TypeVar("Value")


@dataclass
class SentArchive:
    """Its numbers follow the survey's own, so that they are unlike those of any other."""

    survey: SurveyRecord
    name: str
    about: About
    coverage: Coverage
    events: Callable[[int], Events]
    species: Mapping[str, str]  # what each of the station's names is read as

    def records(self, filters: Filters) -> list[ImageRecord]:
        found = (
            self._record(image, number, event, frame, filters.guesses)
            for image, number, event, frame in self._frames()
            if _is_within(filters, self._own(event.deployment), event.start + frame.seconds)
        )
        kept = (each for each in found if _is_trusted(filters, each))
        return sorted(kept, key=attrgetter("moment"))

    def summaries(self, filters: Filters) -> list[EventSummary]:
        return sorted(self._summaries(filters), key=attrgetter("start"))

    def undated(self) -> dict[int, list[Doubt]]:
        return {
            image: _doubts(self.survey, frame.places)
            for image, _, _, frame in self._frames()
            if frame.places
        }

    def _summaries(self, filters: Filters) -> Iterator[EventSummary]:
        for number, event in self._events():
            deployment, start = self._own(event.deployment), event.start
            moments = (start + frame.seconds for frame in event.frames)
            if times := [each for each in moments if _is_within(filters, deployment, each)]:
                spans = {
                    name: (max(start + first, times[0]), min(start + last, times[-1]))
                    for name, (first, last) in event.confirmed.items()
                    if start + first <= times[-1] and times[0] <= start + last
                }
                yield EventSummary(
                    *(number, deployment, times[0], times[-1]),
                    dated=any(frame.places is None for frame in event.frames),
                    stratum=event.stratum,
                    drawn=event.drawn,
                    evicted=False,
                    checked=event.checked,
                    confirmed=self._renamed(spans, lambda a, b: (min(*a, *b), max(*a, *b))),
                    chances=self._renamed(event.chances, lambda a, b: min(1, a + b)),
                    named=self._renamed(event.named, max),
                )

    def _events(self) -> Iterator[tuple[int, Event]]:
        for number, event in self.events(self.survey.id).items():
            if self._own(event.deployment) in self.coverage.deployments:
                yield self._own(number), event

    def _frames(self) -> Iterator[tuple[int, int, Event, Frame]]:
        frames = ((n, event, frame) for n, event in self._events() for frame in event.frames)
        return ((image, *each) for image, each in enumerate(frames, self._own(1)))

    def _record(
        self, image: int, number: int, event: Event, frame: Frame, guesses: bool
    ) -> ImageRecord:
        answers = (frame.guessed or map(as_guess, frame.named)) if guesses else frame.named
        said, moment = tuple(map(self._identification, answers)), event.start + frame.seconds
        predicted = [each for each in said if each.source == "prediction"]
        return ImageRecord(
            *(image, str(image), event.folder, frame.file, 0, 0),
            *(self._own(event.deployment), number, moment),
            captured_at=from_moment(moment).isoformat() if frame.places is None else None,
            labels=() if predicted else said,
            prediction=next(iter(predicted), None),
            also_predicted=tuple(predicted[1:]),
            clip=Clip(f"{number}-{frame.clip}", 0, 0) if frame.clip else None,
        )

    def _identification(self, said: Answer) -> Identification:
        """Each animal is known only to be somewhere in the frame."""
        return Identification(
            self.species.get(said.species, said.species),
            *(said.source, said.animals, said.confidence, (WHOLE,) * said.boxes),
            model=said.model,
            groups=said.groups,
            coarse=said.coarse,
            guess=said.guess and self.species.get(said.guess, said.guess),
        )

    def _renamed(
        self, values: Mapping[str, Value], join: Callable[[Value, Value], Value]
    ) -> dict[str, Value]:
        found: dict[str, Value] = {}
        for name, value in values.items():
            name = self.species.get(name, name)
            found[name] = join(found[name], value) if name in found else value
        return found

    def _own(self, number: int) -> int:
        return _numbered(self.survey, number)


def read_archives(
    store: Store, surveys: Sequence[SurveyRecord], events: Callable[[int], Events]
) -> list[SentArchive]:
    """A replaced device keeps the deployments that its successor has not read again."""
    rows = defaultdict[tuple[int, str], dict[int, Any]](dict)
    for id_, kind, number, text in store.surveys.rows(
        [each.id for each in surveys], ABOUT, DEPLOYMENT, FAILURE
    ):
        rows[id_, kind][number] = ROWS[kind].validate_json(text)
    archives, later = [], defaultdict[int, list[dict[str | None, int]]](list)
    for survey in surveys:
        deployed = {
            _numbered(survey, number): row
            for number, row in rows[survey.id, DEPLOYMENT].items()
            if not any(
                each.get(row.contents.first_image or "", -1) >= row.contents.images
                for each in later[survey.station]
            )
        }
        failures = rows[survey.id, FAILURE].items()
        coverage = Coverage(
            {n: replace(d, id=n, site=d.site_name) for n, (d, *_) in deployed.items()},
            {id_: row.contents for id_, row in deployed.items()},
            {id_: row.days for id_, row in deployed.items()},
            {number: _doubts(survey, places) for number, places in failures},
            datetime.fromtimestamp(survey.as_of),
        )
        earlier = len(later[survey.station])
        name = survey.name + f", earlier device {earlier}" * bool(earlier)
        about = rows[survey.id, ABOUT].get(0) or About({}, [], Project())
        archives.append(SentArchive(survey, name, about, coverage, events, {}))
        later[survey.station].append({c.first_image: c.images for c in coverage.contents.values()})
    return archives


def read_events(store: Store, survey: int) -> Events:
    parse = ROWS[EVENT].validate_json
    return {number: parse(text) for _, _, number, text in store.surveys.rows([survey], EVENT)}


def with_own_camera(deployment: Deployment) -> Deployment:
    """Its camera's number too is then unlike any of another station."""
    first = deployment.id - deployment.id % (MAX_NUMBER + 1)
    return replace(deployment, camera=first + deployment.camera)


def _numbered(survey: SurveyRecord, number: int) -> int:
    return survey.id * (MAX_NUMBER + 1) + number


def _doubts(survey: SurveyRecord, places: Iterable[Doubt]) -> list[Doubt]:
    return [each._replace(deployment=_numbered(survey, each.deployment)) for each in places]


def _is_within(filters: Filters, deployment: int, moment: float) -> bool:
    if filters.deployments and deployment not in filters.deployments:
        return False
    if not (filters.since or filters.until):
        return True
    day = from_moment(moment).date()
    return (filters.since or day) <= day <= (filters.until or day)


def _is_trusted(filters: Filters, record: ImageRecord) -> bool:
    if filters.min_confidence:
        labels = (1 if each.confidence is None else each.confidence for each in record.labels)
        predicted = record.prediction and record.prediction.confidence
        if min(labels, default=predicted or 0) < filters.min_confidence:
            return False
    return filters.by_ranger in (None, record.by_ranger)
