"""The taps and keys that it takes to label every frame rightly, on a laptop.

A simulated ranger starts from the station's real guesses. One flow is the page's. The other has one
event at a time, a row of six frames in view, and a mode for correcting single frames.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from benchmarks.report import Results
from edge_agoe.labelling.changes import Species, label_images, undo
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.records.kinds import ANIMAL, EMPTY
from edge_agoe.records.species import UNKNOWN
from edge_agoe.station.state import Station

# At 1,280 by 800 pixels.
ROW_FRAMES, STRIP_FRAMES, SHEET_COLUMNS, SHEET_LINES = 6, 30, 11, 7

_NEW_SPECIES = 2  # besides choosing it: the search box, and its name
_RESCORED_EVERY = 10  # events, as the daemon does meanwhile


class _Event:
    """As the page drafts it: one species, and some empty frames."""

    def __init__(
        self, images: Sequence[int], settler: Settler, truth: Mapping[int, Species]
    ) -> None:
        self.labels = {image: truth[image] for image in images}
        guesses, votes = settler.answers(images), Counter[str]()
        for each in (each for each in guesses if each.species not in (EMPTY, ANIMAL, UNKNOWN)):
            votes[each.species] += round(1000 * (each.confidence or 0))
        self.guess = frozenset(name for name, _ in votes.most_common(1))
        shown = Counter(each for each in self.labels.values() if each != {EMPTY})
        self.species, frames = shown.most_common(1)[0] if shown else (frozenset([EMPTY]), 0)
        self.others = shown.total() - frames  # the frames of a second animal
        wrong = sum(
            (guess.species == EMPTY) != (label == {EMPTY})
            for guess, label in zip(guesses, self.labels.values(), strict=True)
        )
        # Naming an event that is all empty, or all drafted as empty, sets each of its frames.
        is_blank = all(each.species == EMPTY for each in guesses)
        self.toggles = wrong if shown and not is_blank else len(images) - frames if shown else 0
        self.is_right = self.guess == self.species if shown else is_blank


def count_actions(station: Station, truth: Mapping[int, Species]) -> Results:
    """The station has no labels, and is left with none."""
    rows = {}
    for name, has_sheets in (("One event at a time", False), ("The page", True)):
        answers, scrolls = _label_all(station, truth, has_sheets=has_sheets)
        rows[name] = {
            "Actions": [answers + scrolls],
            "To answer": [answers],
            "To scroll": [scrolls],
        }
        for change in station.store.labels.changes():
            if not change.undone_at:
                undo(station.store, change.id)
        settle_all(station)
    return rows


def _label_all(
    station: Station, truth: Mapping[int, Species], *, has_sheets: bool
) -> tuple[int, int]:
    store, settler = station.store, Settler(station)
    answers = _NEW_SPECIES * len(set().union(*truth.values()) - {EMPTY})
    scrolls, since_rescored, was_sheet = 0, 0, False
    while True:
        numbers, are_alike = LabelQueue(store, settler).next_sheet() if has_sheets else ([], False)
        query = None if numbers else LabelQueue(store, settler).next()
        frames = [query.images] if query else list(map(store.queue.unlabelled, numbers))
        if not (events := [_Event(images, settler, truth) for images in frames]):
            return answers, scrolls
        answers += was_sheet != bool(numbers)  # the other tab
        if was_sheet := bool(numbers):
            answers += _on_a_sheet(events, are_alike=are_alike)
            lines = sum(math.ceil(len(each) / SHEET_COLUMNS) for each in frames)
            scrolls += (lines - 1) // SHEET_LINES
        else:
            answers += (_on_the_page if has_sheets else _with_a_mode)(events[0])
            scrolls += (len(frames[0]) - 1) // (STRIP_FRAMES if has_sheets else ROW_FRAMES)
        label_images(
            store, {i: s for each in events for i, s in each.labels.items()}, "a benchmark"
        )
        if (since_rescored := since_rescored + len(events)) >= _RESCORED_EVERY:
            since_rescored = 0
            settler.settle()


def _with_a_mode(event: _Event) -> int:
    """A species saves at once. Within the mode, a frame takes a tap and then its species."""
    frames = event.toggles + event.others
    return 1 + (1 + 2 * frames + (not event.is_right) if frames else 0)


def _on_the_page(event: _Event) -> int:
    """Only Confirm saves. A tap on a frame's caption says whether it is empty."""
    return 1 + (not event.is_right) + event.toggles + (1 + 2 * event.others if event.others else 0)


def _on_a_sheet(events: Sequence[_Event], *, are_alike: bool) -> int:
    """A row takes two taps to correct. One with a second animal is left out, and done by itself."""
    plain = [each for each in events if not each.others]
    naming = 2 * sum(not each.is_right for each in plain)
    if are_alike and plain:
        ((_, most),) = Counter(each.species for each in plain).most_common(1)
        naming = min(naming, 1 + 2 * (len(plain) - most))
    left_out = sum(1 + _on_the_page(each) for each in events if each.others)
    return 1 + naming + sum(each.toggles for each in plain) + left_out
