"""Which event to ask a ranger about next."""

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from edge_agoe.labelling.look_alikes import LookAlikes
from edge_agoe.predict.settle import Settler
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.records.prediction import Prediction, is_novel
from edge_agoe.records.species import UNKNOWN
from edge_agoe.store import Store
from edge_agoe.store.queue import DISPUTE

RANDOM_EVERY = 10
# A random event waits for up to so many novel ones, as a new species is wrong until named.
RANDOM_PATIENCE = 5
# So many events are settled for each query, and the least certain of them is chosen.
SHORTLIST = 16
GROUP_SHORTLIST = 64
# Until so many events have labels, confidence says too little of what is left to learn.
COLD_EVENTS = 16
SHEET_EVENTS, SHEET_FRAMES = 24, 200
# From here up, a row that is right saves more actions than a wrong one costs.
SURE = 0.5
MARKED = 200


Reason = Literal[
    "doubtful", "disputed", "novel", "random", "typical", "earliest", "marked", "cell", "before"
]


@dataclass(frozen=True)
class Query:
    """An event's unlabelled images, in order of time, and why it was chosen."""

    event: int
    images: Sequence[int]
    reason: Reason


class LabelQueue:
    """The event with the most expected mistakes comes first, and recent mistakes count for more.

    Each answer refits the head, so events like the last one lose their place. About one event in
    ten is drawn at random, because accuracy on the hardest says little about the rest.
    """

    def __init__(
        self,
        store: Store,
        settler: Settler,
        *,
        in_order: bool = False,
        passed: Collection[int] = (),
    ) -> None:
        self._store, self._settler, self._in_order = store, settler, in_order
        self._offset = random.Random(str(store.rounds.seed.require())).getrandbits(32)
        self._passed = set(passed)

    def next(self) -> Query | None:
        """No event is offered twice, so one that the ranger skips waits for another queue."""
        query = self.earliest() if self._in_order else self._marked() or self._best()
        if query:
            self._passed.add(query.event)
        return query

    def first_of(self, events: Iterable[int], reason: Reason) -> Query | None:
        queries = (self._query(event, reason) for event in events if event not in self._passed)
        if query := next(filter(None, queries), None):
            self._passed.add(query.event)
        return query

    def draw(self) -> Query | None:
        """The next event of the random sample."""
        with self._store.transaction():
            event = self._store.queue.draw(self._passed, self._offset)
        return self.first_of([event] if event else [], "random")

    def has_passed(self, event: int) -> bool:
        return event in self._passed

    def next_group(self) -> dict[int, list[int]]:
        """The most useful event that others look like, and those, with the frames to show of each.

        It makes no random check, which needs every frame of its event.
        """
        alike = LookAlikes(self._store)
        typical = alike.most_typical(self._passed)
        doubtful = self._store.queue.least_certain(self._passed, GROUP_SHORTLIST)
        for event in filter(None, [typical, *doubtful]):
            if group := alike.group(event, self._passed):
                self._passed.add(event)
                return group
        return {}

    def next_sheet(self) -> tuple[list[int], bool]:
        """Events to answer at once, and whether they were chosen for looking alike.

        Once there are labels enough, they are those that the station is sure of, by species.
        """
        said = {} if self.is_cold() else self._store.queue.surest(self._passed)
        sure = {e: s for e, s in said.items() if s[1] >= SURE and s[0] not in (ANIMAL, UNKNOWN)}
        events = self._fitting(sorted(sure, key=lambda event: -sure[event][1]))
        if len(events) > 1:
            return sorted(events, key=lambda event: sure[event][0]), False
        while group := self.next_group():
            if len(events := self._fitting(group)) > 1:
                return events, True
        return [], True

    def is_cold(self) -> bool:
        return len(self._store.queue.labelled_events()) < COLD_EVENTS

    def _fitting(self, events: Iterable[int]) -> list[int]:
        chosen, room = list[int](), SHEET_FRAMES
        for event in events:
            if len(chosen) == SHEET_EVENTS:
                break
            if (size := len(self._store.queue.unlabelled(event))) <= room:
                chosen.append(event)
                room -= size
        return chosen

    def _marked(self) -> Query | None:
        events = map(self._store.images.event_of, self._store.queue.marked(MARKED))
        return self.first_of(events, "marked")

    def _best(self) -> Query | None:
        typical, known = self._typical(), len(self._settler.loader.refresh().classifier.species)
        if known < 2:  # there is no confidence to rank by yet
            return typical or (self.draw() if known else self.earliest())
        if typical and is_novel(self._settler.answers(typical.images)):
            return replace(typical, reason="novel")
        query = self._most_useful()
        urgent = query is not None and query.reason == "novel"
        if typical and not urgent:
            return typical
        if self._store.queue.labelled_since_draw() >= RANDOM_EVERY + urgent * RANDOM_PATIENCE:
            return self.draw()
        return query

    def earliest(self) -> Query | None:
        return self._query(self._store.queue.earliest(self._passed), "earliest")

    def _query(self, event: int | None, reason: Reason) -> Query | None:
        images = self._store.queue.unlabelled(event) if event else []
        return Query(event, images, reason) if event and images else None

    def _typical(self) -> Query | None:
        if not self.is_cold():
            return None
        return self._query(LookAlikes(self._store).most_typical(self._passed), "typical")

    def _most_useful(self) -> Query | None:
        best, most = None, -1.0
        weights = self._store.queue.least_certain(self._passed, SHORTLIST)
        frames = {event: self._store.queue.unlabelled(event) for event in weights}
        self._settler.settle([image for images in frames.values() for image in images])
        for event, weight in weights.items():
            images = frames[event]
            predictions = [self._store.predictions.current(image)[0] for image in images]
            mistakes = sum(1 - (p.confidence or 0) + DISPUTE * p.disputed for p in predictions)
            if images and (worth := weight * mistakes) > most:
                best, most = Query(event, images, _reason(predictions)), worth
        return best


def _reason(event: Sequence[Prediction]) -> Reason:
    if is_novel(event):
        return "novel"
    return "disputed" if 2 * sum(each.disputed for each in event) >= len(event) else "doubtful"
