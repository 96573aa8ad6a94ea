"""What leaves a station of its survey: all that the tables need, and no picture."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from edge_agoe.protocol.survey import (
    ABOUT,
    DEPLOYMENT,
    EVENT,
    FAILURE,
    About,
    Answer,
    Deployed,
    Event,
    Frame,
    as_guess,
)
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.effort import Doubt
from edge_agoe.records.images import Identification, ImageRecord
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, HUMAN, VEHICLE
from edge_agoe.records.summaries import EventSummary
from edge_agoe.records.tags import IDENTIFIED_BY, Group, gathered
from edge_agoe.records.visits import find_visits, in_events
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.records import read_study

_EVENTS_AT_ONCE = 500
_PRIVATE_TAGS = IDENTIFIED_BY, "comment"

Pair = tuple[ImageRecord, ImageRecord]  # a frame as it is named, and with its best guesses


def survey_rows(store: Store, through: int, *, with_people: bool) -> Iterator[tuple[str, int, Any]]:
    """Each with its kind and its number. The images after `through` are left out."""
    study = read_study(store)
    (archive,) = study.archives
    coverage, places = archive.coverage, archive.undated()
    for id_, each in coverage.deployments.items():
        own = replace(each, folder=None, found_in=PurePosixPath(each.found_in).name)
        has = coverage.contents[id_]
        has = replace(has, card=has.card and replace(has.card, root="", folder=""))
        yield DEPLOYMENT, id_, Deployed(own, has, list(map(list, coverage.days[id_])))
    yield from ((FAILURE, id_, list(doubts)) for id_, doubts in coverage.failures.items())
    people, names = frozenset[str]() if with_people else study.people, set[str]()
    withheld = store.records.events_with(people)
    if people:
        withheld |= store.second_look.events_with_people(unchecked=False)
    for summary, frames in _events(store, through):
        if summary.event in withheld:
            summary, frames = _animals_alone(summary, frames, {*people, EMPTY, VEHICLE})
        if frames and summary.deployment in coverage.deployments:
            event = _event(summary, frames, coverage.deployments, places, people)
            answers = (a for frame in event.frames for a in (*frame.named, *(frame.guessed or ())))
            names.update(event.chances, *({a.species, a.guess or a.species} for a in answers))
            yield EVENT, summary.event, event
    species = {name: study.scientific_names.get(name, "") for name in sorted(names)}
    yield ABOUT, 0, About(species, sorted(names.intersection(study.not_species)), study.project)


def _events(store: Store, through: int) -> Iterator[tuple[EventSummary, list[Pair]]]:
    summaries = store.summaries.select(Selection(through=through))
    for first in range(0, len(summaries), _EVENTS_AT_ONCE):
        some = {each.event: each for each in summaries[first : first + _EVENTS_AT_ONCE]}
        chosen = Selection(events=list(some), through=through)
        guessed = {r.image: r for r in store.records.select(replace(chosen, guesses=True))}
        for frames in in_events(store.records.select(chosen)):
            yield some[frames[0].event], [(r, guessed.get(r.image, r)) for r in frames]


def _animals_alone(
    summary: EventSummary, frames: Sequence[Pair], others: Container[str]
) -> tuple[EventSummary, list[Pair]]:
    """A dog that came with a person still counts. A mere `animal` may be that person."""

    def animals(record: ImageRecord) -> ImageRecord:
        said = [each for each in record.best if each.best_guess not in others]
        said = [each for each in said if each.best_guess not in (ANIMAL, CANT_TELL)]
        return replace(record, labels=tuple(said), prediction=None)

    def kept(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in others}

    summary = replace(summary, confirmed=kept(summary.confirmed), named=kept(summary.named))
    pairs = [(animals(named), animals(guessed)) for named, guessed in frames]
    return replace(summary, chances=kept(summary.chances)), [p for p in pairs if p[0].best]


def _event(
    summary: EventSummary,
    pairs: Sequence[Pair],
    deployments: Mapping[int, Deployment],
    places: Mapping[int, Sequence[Doubt]],
    people: Container[str],
) -> Event:
    first, frames, clips = pairs[0][0], [], dict[str, int]()
    views = [list(each) for each in zip(*pairs, strict=True)]
    views.append([record for record in views[0] if record.by_ranger])
    begins = {v.records[0].image for view in views for v in find_visits(view, deployments, 0)}
    for record, guessed in pairs:
        named, guesses = (tuple(map(_answer, each.best)) for each in (record, guessed))
        path = PurePosixPath(record.folder, record.file)
        frames.append(
            Frame(
                round(record.moment - first.moment, 3),
                (record.file if record.folder == first.folder else str(path))
                * (record.image in begins or bool(record.clip and record.clip.sha256 not in clips)),
                clips.setdefault(record.clip.sha256, len(clips) + 1) if record.clip else 0,
                None if record.dated else tuple(places.get(record.image, ())),
                named,
                None if guesses == tuple(map(as_guess, named)) else guesses,
            )
        )
    chances = dict[str, float]()
    for name, chance in summary.chances.items():  # a class of people may be a person's name
        name = HUMAN if name in people else name
        chances[name] = min(1, chances.get(name, 0) + chance)
    confirmed = {
        name: (round(start - first.moment, 3), round(end - first.moment, 3))
        for name, (start, end) in summary.confirmed.items()
    }
    sample = summary.stratum, summary.drawn, summary.checked
    place = summary.deployment, first.moment, first.folder
    return Event(*place, tuple(frames), *sample, confirmed, chances, dict(summary.named))


def _answer(said: Identification) -> Answer:
    groups = [
        Group(size, {name: text for name, text in tags.items() if name not in _PRIVATE_TAGS})
        for size, tags in said.groups
    ]
    what = said.species, said.source, said.count, len(said.boxes), said.guess, said.coarse
    return Answer(*what, said.model, gathered(groups), said.confidence)
