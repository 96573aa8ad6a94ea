"""From frames to what an ecologist counts: the species of an event, and independent visits."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TypeVar

from edge_agoe.records.deployment import Deployment
from edge_agoe.records.images import Identification, ImageRecord
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, PEOPLE, VEHICLE
from edge_agoe.records.tags import Group, flattened, gathered

# Where a camera goes on taking empty frames for this long, the next animal is judged by itself.
_EMPTY_SECONDS = 60
_TRUST = {"ranger": 2, "machine": 1, "prediction": 0}

Frame = TypeVar("Frame")


@dataclass(frozen=True)
class Visit:
    """One species at one site, with no gap as long as the interval of independence."""

    site: str
    what: Identification
    records: list[ImageRecord]  # in order of time


def is_a_species(said: Identification) -> bool:
    return not said.coarse and said.species not in (ANIMAL, CANT_TELL)


def in_events(records: Iterable[ImageRecord]) -> list[list[ImageRecord]]:
    events = defaultdict(list)
    for record in records:
        events[record.event].append(record)
    return list(events.values())


def identify(records: Sequence[ImageRecord]) -> list[Identification]:
    """What an event shows. One frame with an animal outweighs any number of empty ones."""
    by_species = defaultdict(list)
    for each in (each for run in _appearances(records) or [records] for each in _identify(run)):
        by_species[each.species].append(each)
    return list(map(_most, by_species.values()))


def appearances(
    frames: Iterable[Frame], moment: Callable[[Frame], float], is_empty: Callable[[Frame], bool]
) -> list[Sequence[Frame]]:
    """The runs of an event's frames that show anything."""
    runs: list[list[Frame]] = []
    was_empty = False
    for frame in frames:
        is_after_gap, was_empty = was_empty, is_empty(frame)
        if not was_empty:
            if not runs or (is_after_gap and moment(frame) - moment(runs[-1][-1]) > _EMPTY_SECONDS):
                runs.append([])
            runs[-1].append(frame)
    return [*runs]


def _appearances(records: Sequence[ImageRecord]) -> list[Sequence[ImageRecord]]:
    return appearances(
        records, attrgetter("moment"), lambda record: all(e.species == EMPTY for e in record.best)
    )


def _identify(records: Sequence[ImageRecord]) -> list[Identification]:
    """What one appearance shows.

    A ranger may name several species. Machines get the one that they are surest of over all the
    frames, as their disagreements are far more often mistakes than a second animal. A second one
    counts only if it is beside the first in a third of that one's frames.
    """
    said = [each for record in records for each in record.best]
    present = [each for each in said if each.species != EMPTY]
    if not present:
        # The event counts as confirmed empty only if a ranger has seen every frame.
        least = min(said, key=lambda each: _TRUST[each.source], default=None)
        return [least] if least and all(record.best for record in records) else []
    # A ranger who cannot name one frame has not ruled out what the others show.
    present = [each for each in present if each.species != CANT_TELL] or present
    if {each.species for each in present if not each.is_vague} - {ANIMAL, VEHICLE, *PEOPLE}:
        present = [each for each in present if not each.is_vague]
    source = max((each.source for each in present), key=_TRUST.__getitem__)
    by_species = defaultdict(list)
    for each in (each for each in present if each.source == source):
        by_species[each.species].append(each)
    groups = sorted(by_species.values(), key=lambda g: -sum(each.confidence or 1 for each in g))
    if source != "ranger":
        frames = [{each.species for each in record.best} for record in records]
        frames = [names for names in frames if groups[0][0].species in names]
        groups = [g for g in groups if 3 * sum(g[0].species in f for f in frames) >= len(frames)]
    return list(map(_most, groups))


def cover(records: Sequence[ImageRecord], said: Sequence[Identification]) -> ImageRecord:
    """The frame that best shows the first thing that `identify` said of them."""
    showing = [
        (each.clarity, -place, record)
        for place, record in enumerate(records)
        for each in record.best
        if said and each.species == said[0].species
    ]
    return max(showing)[-1] if showing else records[0]


def find_visits(
    records: Iterable[ImageRecord], deployments: Mapping[int, Deployment], minutes: float
) -> list[Visit]:
    """Cameras that share a site count as one. An undated event is a visit by itself."""
    visits: list[Visit] = []
    latest: dict[tuple[str, str], tuple[int, float]] = {}  # a visit's place, and its last moment
    events = in_events(sorted(records, key=lambda record: (record.moment, record.image)))
    runs = (run for event in events for run in _appearances(event))
    for run in sorted(runs, key=lambda run: run[0].moment):
        site = deployments[run[0].deployment].site_name
        for what in _identify(run):
            seen = [s for s in run if any(each.species == what.species for each in s.best)]
            place, last = latest.get((site, what.species), (0, -math.inf))
            if seen[0].dated and seen[0].moment - last < 60 * minutes:
                visits[place] = replace(visits[place], what=_most([visits[place].what, what]))
                visits[place].records.extend(seen)
            else:
                place = len(visits)
                visits.append(Visit(site, what, seen))
            if seen[0].dated:
                latest[site, what.species] = place, max(last, seen[-1].moment)
    for visit in visits:
        visit.records.sort(key=lambda record: record.moment)
    return visits


def unresolved(records: Iterable[ImageRecord], kept: Container[int]) -> Iterator[ImageRecord]:
    """The frames that may show any species: those with none yet, and those that are not `kept`.

    Such a frame is accounted for where the kept frames of its appearance name the animal.
    """
    for event in in_events(records):
        for run in _appearances(event) or [event]:
            said = _identify([record for record in run if record.image in kept])
            named = {each.species for each in said if is_a_species(each)} - {EMPTY}
            for record in run:
                own = {each.species for each in record.best if is_a_species(each)}
                is_vague = not record.best or len(own) < len(record.best)
                is_lost = record.image not in kept and not own <= named
                if is_lost or (is_vague and named <= {VEHICLE, *PEOPLE}):
                    yield record


def _most(same: Sequence[Identification]) -> Identification:
    """The surest of them, with the most in one frame: the fewest animals that were there."""
    surest = max(same, key=lambda each: (_TRUST[each.source], each.confidence or 0))
    clearest = max(same, key=lambda each: each.clarity)
    counted = [each for each in same if each.count]
    counted = [each for each in counted if each.source == "ranger"] or counted
    count = max((each.count or 0 for each in counted), default=None)
    tagged = [each for each in same if each.groups and each.source == surest.source]
    fullest = max(tagged, key=lambda each: (each.count or 0, len(each.groups)), default=surest)
    groups = fullest.groups
    if len(groups) == 1 or fullest.count != count:
        groups = gathered([Group(None, flattened(g for each in tagged for g in each.groups))])
    return replace(
        surest, count=count, boxes=clearest.boxes, own_boxes=clearest.own_boxes, groups=groups
    )


def as_files(records: Iterable[ImageRecord]) -> list[ImageRecord]:
    by_file = defaultdict(list)
    for record in records:
        by_file[record.clip.sha256 if record.clip else record.sha256].append(record)
    return [_whole_clip(each, key) if each[0].clip else each[0] for key, each in by_file.items()]


def _whole_clip(frames: Sequence[ImageRecord], sha256: str) -> ImageRecord:
    """Other tools know a clip as one file, so its frames are summed up like an event's."""
    said = tuple(identify(frames))
    guess = identify([replace(frame, labels=()) for frame in frames])
    shown, sampled = cover(frames, said).clip, tuple(f.clip.frame for f in frames if f.clip)
    return replace(
        frames[0],
        sha256=sha256,
        labels=tuple(each for each in said if each.source != "prediction"),
        prediction=next(iter(guess), None),
        also_predicted=tuple(guess[1:]),
        clip=shown and replace(shown, sampled=sampled),
    )
