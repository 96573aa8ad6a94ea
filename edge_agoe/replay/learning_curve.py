"""From a cold start: the error on events that are never asked about, as the answers come."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from edge_agoe.labelling.changes import Species, label_images
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.settle import Settler
from edge_agoe.replay.measures import measure
from edge_agoe.store import Store

ANSWERS = 2, 4, 8, 12, 16, 24, 32
_TESTED_EVERY = 3  # events


@dataclass(frozen=True)
class Point:
    answers: int
    labelled_events: int
    left_out_rows: int  # of groups, in which the ranger had to leave out some frame
    error: float  # in per cent


def learning_curve(
    store: Store,
    settler: Settler,
    truth: Mapping[int, Species],
    answers: Sequence[int] = ANSWERS,
    make_queue: type[LabelQueue] = LabelQueue,
) -> list[Point]:
    """The station has all the images and no labels. The last point has an answer for each event.

    The ranger takes turns between a group and the queue. There are no rounds.
    """
    events = {image: store.images.event_of(image) for image in truth}
    ordered = sorted(set(events.values()))
    tested = set(ordered[_TESTED_EVERY - 1 :: _TESTED_EVERY])
    images = [image for image in truth if events[image] in tested]

    def point(given: int, left_out: int) -> Point:
        guesses = [each.species for each in settler.answers(images)]
        error = measure([truth[image] for image in images], guesses).error
        return Point(given, len(store.queue.labelled_events()), left_out, error)

    points, queue = [], make_queue(store, settler, passed=tested)
    for given, left_out in enumerate(islice(_answer(store, queue, truth), max(answers)), 1):
        if given in answers:
            points.append(point(given, left_out))
            settler.settle()  # as the daemon does meanwhile
    label_images(store, {i: truth[i] for i in truth if events[i] not in tested}, "replay")
    return [*points, point(len(ordered) - len(tested), 0)]


def _answer(store: Store, queue: LabelQueue, truth: Mapping[int, Species]) -> Iterator[int]:
    """Give one answer after another. Yields the rows that have needed a correction so far."""
    left_out = 0
    while True:
        if rows := list(queue.next_group().values()):
            ((species, _),) = Counter(truth[image] for image in rows[0]).most_common(1)
            named = {image: species for row in rows for image in row if truth[image] == species}
            label_images(store, named, "replay")
            left_out += sum(not named.keys() >= set(row) for row in rows)
            yield left_out
        if not (query := queue.next()):
            return
        label_images(store, {image: truth[image] for image in query.images}, "replay")
        yield left_out
