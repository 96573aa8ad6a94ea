"""A survey's tables against the truth, when the cards are read first and a sample is labelled.

A trial runs the station's own code, with no rounds, in a transaction that is then taken back. One
draw in twenty is a trial. The others draw a new sample for the intervals, and keep its heads.
"""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from edge_agoe.accuracy.totals import estimate_totals
from edge_agoe.goals import INDEPENDENCE_MINUTES, TEACH
from edge_agoe.labelling.changes import Species, label_images
from edge_agoe.predict.completion import complete
from edge_agoe.predict.settle import Settler
from edge_agoe.records.images import ImageRecord
from edge_agoe.records.kinds import EMPTY
from edge_agoe.records.summaries import EventSummary
from edge_agoe.records.visits import identify, in_events, is_a_species
from edge_agoe.station.state import Station
from edge_agoe.store.selection import Selection
from edge_agoe.store.taxa import NOT_TAXA
from edge_agoe.survey import deployment_edits
from edge_agoe.tables.history import Cell, Detections
from edge_agoe.tables.rates import Counts

log = logging.getLogger(__name__)

LABELLED_EVENTS = 8, 16, 50, 200
LEAST_EVENTS = 10  # of a species, for it to be scored by itself
_DRAWS_A_TRIAL = 20
_FOUND = 0.95


@dataclass(frozen=True)
class Answers:
    """Of the events that have no label, and of a weekly history. The shares are in per cent."""

    labelled_events: int
    trials: int
    named: float | None  # of the events with an animal
    named_right: float | None
    false_ones: float | None
    hidden_in_zeros: float | None  # of the 0s that have an unchecked event
    open_cells: float | None  # of those that have an unchecked event


@dataclass(frozen=True)
class SurveyFigures:
    """The shares are in per cent, and are of the species with ten events or more."""

    by_labels: list[Answers]
    sample: int  # the events that are checked for the next two
    intervals_holding: float | None
    interval_width: float | None  # against that from the checked events alone
    answers_to_confirm: float | None  # against checking in order of time
    answers_to_confirm_busy: float | None  # the same, in the cells that have several events
    left_out_named: float | None  # the events of a species with no label, and not on the list


class _Shares:
    def __init__(self) -> None:
        self._sums = defaultdict[str, list[float]](lambda: [0, 0])

    def add(self, name: str, part: float, whole: float = 1) -> None:
        self._sums[name][0] += float(part)
        self._sums[name][1] += whole

    def count(self, name: str) -> int:
        return round(self._sums[name][1])

    def percent(self, *names: str) -> list[float | None]:
        return [100 * a / b if b else None for a, b in (self._sums[name] for name in names)]


class _TakenBack(Exception):
    pass


def measure_survey(station: Station, truth: Mapping[int, Species], draws: int) -> SurveyFigures:
    """The station has all the images, and no labels."""
    survey, overall = _Survey(station, truth), _Shares()
    sample, most = len(survey.truth) // 3, 4 * len(survey.truth) // 5
    sizes = {n: _Shares() for n in sorted({*LABELLED_EVENTS, sample, most}) if 0 < n <= most}
    start = max((n for n in sizes if n <= len(survey.truth) // 10), default=min(sizes, default=0))
    chance = random.Random(station.settings.seed)
    for done in range(0, draws, _DRAWS_A_TRIAL):
        offset, more = chance.getrandbits(32), min(_DRAWS_A_TRIAL, draws - done) - 1
        with survey.trial():
            for size, shares in sizes.items():
                survey.score_answers(events := survey.check(size, offset), shares)
                if size == sample:
                    for drawn in (
                        events,
                        *(survey.redrawn(events, size, chance) for _ in range(more)),
                    ):
                        survey.score_intervals(drawn, overall)
                if size == start:
                    survey.score_confirming(events, overall)
        log.info("Measured %d of %d draws.", done + more + 1, draws)
    survey.score_left_out(overall)
    answers = "named", "right", "false", "hidden", "open"
    return SurveyFigures(
        [Answers(n, each.count("trials"), *each.percent(*answers)) for n, each in sizes.items()],
        sample,
        *overall.percent("holding", "width", "confirm", "busy", "left out"),
    )


class _Survey:
    def __init__(self, station: Station, labels: Mapping[int, Species]) -> None:
        self._station, self._store, self._labels = station, station.store, labels
        store = station.store
        for each in store.deployments.all().values():
            has = store.deployments.contents(each)
            if has.first_image and has.last_image and not each.is_unassigned:
                dates = {"start": has.first_image[:10], "end": has.last_image[:10]}
                deployment_edits.describe(store, each.name, dates)
        complete(station)
        self._occasions = TEACH.occasions(store)
        with self.trial():
            label_images(store, labels, "replay")
            events = store.summaries.select()
        self.truth = {each.event: each for each in events}
        self._deployments = store.deployments.all()
        counts = Counts(events, self._deployments, INDEPENDENCE_MINUTES)
        totals = zip(counts.species, counts.population.counted.sum(axis=0), strict=True)
        self._totals = {name: total for name, total in totals if name not in NOT_TAXA}
        self._common = [name for name, total in self._totals.items() if total >= LEAST_EVENTS]
        self._ones = {s: Detections(events, self._occasions, s).confirmed for s in self._totals}

    @contextmanager
    def trial(self) -> Iterator[None]:
        with suppress(_TakenBack), self._store.transaction():
            yield
            raise _TakenBack

    def check(self, size: int, offset: int) -> list[EventSummary]:
        """Label the sample up to that size."""
        store = self._store
        asked = {each.event for each in store.summaries.select() if each.drawn}
        while len(asked) < size and (event := store.queue.draw(asked, offset)):
            asked.add(event)
        self._label(asked)
        complete(self._station)
        return store.summaries.select()

    def redrawn(
        self, events: Sequence[EventSummary], size: int, chance: random.Random
    ) -> list[EventSummary]:
        drawn = set(chance.sample(sorted(self.truth), size))
        fresh = (replace(e, drawn=e.event in drawn, checked=False, confirmed={}) for e in events)
        return [self._answered(each) if each.drawn else each for each in fresh]

    def score_answers(self, events: Sequence[EventSummary], shares: _Shares) -> None:
        shares.add("trials", 1)
        for event in in_events(self._store.records.select(Selection(by_ranger=False))):
            truth, names = self.truth[event[0].event].confirmed, _names(event)
            shares.add("right", len(names & truth.keys()), len(names))
            if truth.keys() - NOT_TAXA:
                shares.add("named", bool(names))
        unchecked = {cell for each in events if not each.checked for cell in self._cells(each)}
        for name, ones in self._ones.items():
            found = Detections(events, self._occasions, name)
            zeros = unchecked - found.confirmed - found.sure - found.open()
            shares.add("false", len(found.sure - ones), len(found.confirmed | found.sure))
            shares.add("hidden", len(zeros & ones), len(zeros))
            shares.add("open", len(found.open()), len(unchecked))

    def score_intervals(self, events: Sequence[EventSummary], shares: _Shares) -> None:
        """The ranger also answers for the events just before those drawn, as the goal asks."""
        while True:
            counts = Counts(events, self._deployments, INDEPENDENCE_MINUTES, self._common)
            if not (self._common and (asked := set(counts.deciding()))):
                break
            events = [self._answered(each) if each.event in asked else each for each in events]
        ours = estimate_totals(counts.population)
        alone = estimate_totals(
            replace(counts.population, predicted=0 * counts.population.predicted)
        )
        for column, name in enumerate(self._common):
            shares.add("holding", ours.low[column] <= self._totals[name] <= ours.high[column])
            shares.add("width", (ours.high - ours.low)[column] / (alone.high - alone.low)[column])

    def score_confirming(self, events: Sequence[EventSummary], shares: _Shares) -> None:
        """The labels so far count against the queue, and its heads learn no more meanwhile."""
        sizes = Counter(cell for each in events for cell in self._cells(each))
        busy = [each for each in events if any(sizes[cell] > 1 for cell in self._cells(each))]
        for key, chosen in (("confirm", events), ("busy", busy)):
            cells = {each.event: self._cells(each) for each in chosen}
            for name in self._common:
                found = Detections(chosen, self._occasions, name)
                ones = self._ones[name] & set().union(*cells.values())
                shown = {e: cells[e] for e in cells if name in self.truth[e].confirmed}
                asked = [event for event, _ in found.questions()]
                ours = _answers_needed(asked, cells, shown, ones, found.confirmed, found.sure)
                in_order = _answers_needed(list(cells), cells, shown, ones, set(), set())
                shares.add(key, ours + sum(each.checked for each in chosen), in_order)

    def score_left_out(self, shares: _Shares) -> None:
        """Every other event has its label, which is when the station names the most."""
        for name in self._common:
            own = {event for event, each in self.truth.items() if name in each.confirmed}
            with self.trial():
                self._store.zero_shot.forget(name)
                self._label(self.truth.keys() - own)
                Settler(self._station).settle([i for e in own for i in self._store.queue.frames(e)])
                for event in in_events(self._store.records.select(Selection(events=own))):
                    others = _names(event) - self.truth[event[0].event].confirmed.keys()
                    shares.add("left out", bool(others))

    def _label(self, events: Collection[int]) -> None:
        images = (image for event in events for image in self._store.queue.unlabelled(event))
        label_images(self._store, {image: self._labels[image] for image in images}, "replay")

    def _answered(self, event: EventSummary) -> EventSummary:
        return replace(event, checked=True, confirmed=self.truth[event.event].confirmed)

    def _cells(self, event: EventSummary) -> set[Cell]:
        return self._occasions.cells(event.deployment, (event.start, event.end) * event.dated)


def _names(event: Sequence[ImageRecord]) -> set[str]:
    return {each.species for each in identify(event) if is_a_species(each)} - {EMPTY}


def _answers_needed(
    asked: Sequence[int],
    cells: Mapping[int, set[Cell]],
    shown: Mapping[int, set[Cell]],
    ones: set[Cell],
    confirmed: set[Cell],
    sure: set[Cell],
) -> int:
    """Until the history has enough of the true 1s and no false one. Closed cells are skipped."""
    confirmed, sure, answers = set(confirmed), set(sure), 0
    for event in asked:
        if sure <= ones and len((confirmed | sure) & ones) >= np.ceil(_FOUND * len(ones)):
            break
        if not cells[event] <= confirmed:
            answers += 1
            confirmed |= shown.get(event, set())
            sure -= cells[event]
    return answers
