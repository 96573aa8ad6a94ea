"""A replay's simulated ranger, who knows every label but gives only a share of them."""

import random
from collections.abc import Mapping

from edge_agoe.labelling.changes import Species, label_images
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.settle import Settler
from edge_agoe.replay.budget import Choice, LabelBudget
from edge_agoe.store import Store


class SimulatedRanger:
    def __init__(self, store: Store, settler: Settler, budget: LabelBudget) -> None:
        self._store, self._settler, self._budget = store, settler, budget
        self._queue = LabelQueue(store, settler)
        self._random = random.Random(store.rounds.seed.require())
        self._truth: dict[int, Species] = {}
        # Drawn once for each event, so that an old one has had no more chances than a new one.
        self._ranks: dict[int, float] = {}
        self._given = 0

    def visit(self, new: Mapping[int, Species]) -> None:
        """After a round, label whole events, new or old, up to the share of all that have come."""
        if self._budget.share == 1:
            label_images(self._store, new, "replay")
            return
        self._truth |= new
        for event in dict.fromkeys(map(self._store.images.event_of, new)):
            self._ranks.setdefault(event, self._random.random())
        while self._given + 1 <= round(self._budget.share * len(self._ranks), 6):
            labels = {image: self._truth[image] for image in self._choose()}
            label_images(self._store, labels, "replay")
            self._given += 1

    def _choose(self) -> list[int]:
        if self._budget.choice == Choice.random:
            events = map(
                self._store.queue.unlabelled, sorted(self._ranks, key=self._ranks.__getitem__)
            )
            return next(filter(None, events), [])
        self._settler.settle()  # as the daemon does between visits
        query = self._queue.next()
        return list(query.images) if query else []
