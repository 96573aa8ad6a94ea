"""Which event to ask a ranger about next."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from edge_agoe.serving.fleet_head import known_species
from edge_agoe.serving.scorer import Scorer
from edge_agoe.store import Store

RANDOM_EVERY = 10
# A random event waits for up to so many novel ones, as a new species is wrong until named.
RANDOM_PATIENCE = 5
# So many events are scored afresh for each query, and the least certain of them is chosen.
SHORTLIST = 16


Reason = Literal["doubtful", "novel", "random", "earliest"]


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
        scorer: Scorer | None,
        *,
        in_order: bool = False,
        passed: Collection[int] = (),
    ) -> None:
        """With no `scorer` it reads the stored predictions, and another thread updates them."""
        self._store, self._scorer, self._in_order = store, scorer, in_order
        self._offset = random.Random(str(store.rounds.seed.require())).getrandbits(32)
        self._passed = set(passed)

    def next(self) -> Query | None:
        """No event is offered twice, so one that the ranger skips waits for another queue."""
        known = self._species_known()
        if self._in_order or not known:
            query = self._query(self._store.queue.earliest(self._passed), "earliest")
        elif known == 1:  # there is no confidence to rank by yet
            query = self._drawn()
        else:
            query = self._most_useful()
            urgent = query is not None and query.reason == "novel"
            if self._store.queue.labelled_since_draw() >= RANDOM_EVERY + urgent * RANDOM_PATIENCE:
                query = self._drawn()
        if query:
            self._passed.add(query.event)
        return query

    def _species_known(self) -> int:
        if self._scorer:
            return len(self._scorer.loader.refresh().classifier.species)
        return len(known_species(self._store))

    def _query(self, event: int | None, reason: Reason) -> Query | None:
        images = self._store.queue.unlabelled(event) if event else []
        return Query(event, images, reason) if event and images else None

    def _drawn(self) -> Query | None:
        with self._store.transaction():
            return self._query(self._store.queue.draw(self._passed, self._offset), "random")

    def _most_useful(self) -> Query | None:
        best, most = None, -1.0
        predict = self._scorer.update if self._scorer else self._store.predictions.current
        for event, weight in self._store.queue.least_certain(self._passed, SHORTLIST).items():
            images = self._store.queue.unlabelled(event)
            predictions = predict(images)
            worth = weight * sum(1 - (prediction.confidence or 0) for prediction in predictions)
            if images and worth > most:
                novel = 2 * sum(bool(each.novel) for each in predictions) >= len(images)
                best, most = Query(event, images, "novel" if novel else "doubtful"), worth
        return best
