"""Estimating a whole season's accuracy from the parts of it that were labelled."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

_Z = 1.96
# So many labelled events in a row are a period that was labelled for its own sake.
LEAST_RUN = 8
WEEK_SECONDS = 7 * 86400

_FIRST_MONDAY = -3 * 86400  # 1970 began on a Thursday


class EventTally(NamedTuple):
    week: int | None  # None will do where that week has an unlabelled event
    frames: int
    checked: int
    right: int
    drawn: bool  # it is in the random sample
    events: int = 1  # unlabelled events in a row may share a tally


@dataclass(frozen=True)
class SeasonAccuracy:
    """`right` is the estimated share of the `checked` frames, so the two give that share too."""

    right: int = 0
    checked: int = 0
    events: int = 0
    share: float | None = None
    low: float | None = None
    high: float | None = None
    coverage: float = 0.0  # the share of the season's frames that the estimate covers


def week_of(seconds: float) -> int:
    return int((seconds - _FIRST_MONDAY) // WEEK_SECONDS)


def week_start(week: int) -> int:
    return _FIRST_MONDAY + week * WEEK_SECONDS


def season_accuracy(events: Sequence[EventTally]) -> SeasonAccuracy:
    """`events` is in order of arrival.

    Each event of a fully labelled period counts once. Elsewhere only the random sample counts, and
    each drawn event is weighted by the number of events nearest to it. So a week with many draws
    counts no more than a week with few.
    """
    whole = _in_labelled_periods(events)
    rest = [event for place, event in enumerate(events) if place not in whole]
    nearest = _nearest_counts(rest)
    scale = sum(event.frames for event in rest) / max(
        sum(count * rest[place].checked for place, count in nearest.items()), 1
    )
    weighted = [(events[place], 1.0) for place in sorted(whole)]
    weighted += [(rest[place], scale * count) for place, count in nearest.items()]
    if not weighted:
        return SeasonAccuracy()
    tallies = [(weight * event.right, weight * event.checked) for event, weight in weighted]
    right, covered = map(sum, zip(*tallies, strict=True))
    checked, share = sum(event.checked for event, _ in weighted), right / covered
    low, high = accuracy_interval(tallies, checked)
    coverage = min(1, covered / sum(event.frames for event in events))
    return SeasonAccuracy(round(share * checked), checked, len(tallies), share, low, high, coverage)


def _in_labelled_periods(events: Sequence[EventTally]) -> set[int]:
    """The places of the events in a long run, or in a week, that has no unlabelled frame."""

    def is_labelled(place: int) -> bool:
        return events[place].checked == events[place].frames

    weeks = defaultdict(list)
    for place, event in enumerate(events):
        weeks[event.week].append(place)
    weeks.pop(None, None)
    runs = (list(run) for _, run in groupby(range(len(events)), is_labelled))
    periods = [*weeks.values(), *(run for run in runs if len(run) >= LEAST_RUN)]
    return {place for period in periods if all(map(is_labelled, period)) for place in period}


def _nearest_counts(events: Sequence[EventTally]) -> dict[int, int]:
    """For the place of each that was drawn, how many events have no nearer one. Ties go back."""
    starts = [0, *accumulate(event.events for event in events)]
    drawn = [place for place, event in enumerate(events) if event.drawn and event.checked]
    borders = [0, *((starts[a] + starts[b]) // 2 + 1 for a, b in pairwise(drawn)), starts[-1]]
    return {
        place: end - start for place, (start, end) in zip(drawn, pairwise(borders), strict=False)
    }


def accuracy_interval(
    events: Sequence[tuple[float, float]], frames: int = 0
) -> tuple[float, float]:
    """Wilson's 95% interval, from each event's right and checked frames, which may be weighted.

    If they are, `frames` is their real number.

    An event's frames are right or wrong together, so they count as the number of independent ones
    that would vary as much, and as one each where the events show no spread to go by.
    """
    right, total = map(sum, zip(*events, strict=True))
    share, size = right / total, float(len(events))
    spread = sum((hits - share * checked) ** 2 for hits, checked in events) / total**2
    if spread > 1e-12 and size > 1:
        size = min(frames or total, share * (1 - share) / spread * (size - 1) / size)
    pull = _Z**2 / size
    half = _Z * math.sqrt(share * (1 - share) / size + pull / (4 * size))
    low, high = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return max(0, low), min(1, high)
