"""What leaves a station of its survey: all that the tables need, and no picture."""

from collections.abc import Iterator, Mapping, Sequence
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
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, VEHICLE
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
    for summary, frames in _events(store, through):
        summary, frames = _without(people, summary, frames)
        if frames and summary.deployment in coverage.deployments:
            event = _event(summary, frames, coverage.deployments, places)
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


def _without(
    people: frozenset[str], summary: EventSummary, frames: Sequence[Pair]
) -> tuple[EventSummary, list[Pair]]:
    """A dog that came with a person still counts. A mere `animal` beside one may be that person.

    Where a person is only the best guess, the answer stays, since it may well be an animal.
    """
    has_person = any(each.species in people for named, _ in frames for each in named.best)
    left_out = {*people, ANIMAL, CANT_TELL, EMPTY, VEHICLE} if has_person else people

    def kept(record: ImageRecord) -> ImageRecord:
        said = [
            e for e in record.best if (e.best_guess if has_person else e.species) not in left_out
        ]
        said = [replace(e, guess=None, confidence=None) if e.guess in people else e for e in said]
        is_same = tuple(said) == record.best
        return record if is_same else replace(record, labels=tuple(said), prediction=None)

    pairs = [
        (kept(named), kept(named if any(e.guess in people for e in named.best) else guessed))
        for named, guessed in frames
    ]
    chances = {name: chance for name, chance in summary.chances.items() if name not in people}
    if hidden := sum(summary.chances.get(name, 0) for name in people):
        chances[CANT_TELL] = min(1, hidden)  # their total says how likely it is to show anything
    summary = replace(
        summary,
        confirmed={name: span for name, span in summary.confirmed.items() if name not in left_out},
        named={name: chance for name, chance in summary.named.items() if name not in left_out},
        chances=chances,
    )
    return summary, [pair for pair in pairs if pair[0].best or not has_person]


def _event(
    summary: EventSummary,
    pairs: Sequence[Pair],
    deployments: Mapping[int, Deployment],
    places: Mapping[int, Sequence[Doubt]],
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
    confirmed = {
        name: (round(start - first.moment, 3), round(end - first.moment, 3))
        for name, (start, end) in summary.confirmed.items()
    }
    sample = summary.stratum, summary.drawn, summary.checked
    place = summary.deployment, first.moment, first.folder
    return Event(
        *place, tuple(frames), *sample, confirmed, dict(summary.chances), dict(summary.named)
    )


def _answer(said: Identification) -> Answer:
    groups = [
        Group(size, {name: text for name, text in tags.items() if name not in _PRIVATE_TAGS})
        for size, tags in said.groups
    ]
    what = said.species, said.source, said.count, len(said.boxes), said.guess, said.coarse
    return Answer(*what, said.model, gathered(groups), said.confidence)
