"""How often the answers that stood before a ranger's labels were right."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from edge_agoe.accuracy.season import (
    EventTally,
    SeasonAccuracy,
    accuracy_interval,
    season_accuracy,
    week_of,
)
from edge_agoe.accuracy.species_scores import SpeciesScore, species_scores
from edge_agoe.records.images import ImageRecord
from edge_agoe.records.kinds import CANT_TELL, EMPTY
from edge_agoe.records.visits import in_events, is_a_species

MOST_CONFUSIONS = 20


@dataclass(frozen=True)
class Accuracy:
    share: float
    low: float
    high: float
    checked: int
    events: int


@dataclass(frozen=True)
class Scores:
    season: SeasonAccuracy
    named: Accuracy | None  # these two are of the random sample
    empty: Accuracy | None
    checked: Accuracy | None
    unchecked_empties: int
    by_species: dict[str, SpeciesScore]
    confusions: list[tuple[tuple[str, str], int]]  # the label, and the guess


def score(records: Sequence[ImageRecord]) -> Scores:
    told = [each for each in records if _species(each) != {CANT_TELL}]
    checkable = [each for each in told if each.checkable]
    checked = [each for each in checkable if each.by_ranger]
    drawn = [(r, r.before_label) for r in told if r.in_sample and r.by_ranger and r.before_label]
    events = sorted(in_events(checkable), key=lambda event: event[0].event)
    wrong = (("; ".join(sorted(_species(r))), _guess(r)) for r in checked if not _is_right(r))
    return Scores(
        season=season_accuracy(list(map(_tally, events))),
        named=_accuracy([r for r, said in drawn if is_a_species(said) and said.species != EMPTY]),
        empty=_accuracy([r for r, said in drawn if said.species == EMPTY]),
        checked=_accuracy(checked),
        unchecked_empties=sum(
            not r.by_ranger and [each.species for each in r.best] == [EMPTY] for r in records
        ),
        by_species=species_scores((_guess(each), _species(each), 1) for each in checked),
        confusions=Counter(wrong).most_common(MOST_CONFUSIONS),
    )


def _species(record: ImageRecord) -> set[str]:
    return {label.species for label in record.labels}


def _guess(record: ImageRecord) -> str:
    return record.before_label.best_guess if record.before_label else ""


def _is_right(record: ImageRecord) -> bool:
    return _guess(record) in _species(record)


def _tally(event: Sequence[ImageRecord]) -> EventTally:
    checked = [record for record in event if record.by_ranger]
    counts = len(event), len(checked), sum(map(_is_right, checked))
    return EventTally(week_of(event[0].moment), *counts, any(each.in_sample for each in event))


def _accuracy(records: Sequence[ImageRecord]) -> Accuracy | None:
    if not records:
        return None
    events = [(sum(map(_is_right, event)), len(event)) for event in in_events(records)]
    share = sum(right for right, _ in events) / len(records)
    return Accuracy(share, *accuracy_interval(events), len(records), len(events))
