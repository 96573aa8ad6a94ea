"""Which event to ask a ranger about next."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from edge_agoe.station.model.classifier import Classifier
from edge_agoe.station.model.fleet_head import known_species
from edge_agoe.station.state import Station
from edge_agoe.station.store.asks import UnlabelledFrame

RANDOM_EVERY = 10
# A due draw lets so many novel events go first, as a new species costs errors until it is named.
RANDOM_PATIENCE = 5
# So many events are scored afresh for each ask. Those that have become easy then make room.
SHORTLIST = 16

_LAST_DRAW = "labelled_events_at_last_draw"

Reason = Literal["doubtful", "novel", "random", "earliest"]


@dataclass(frozen=True)
class Ask:
    frames: Sequence[UnlabelledFrame]
    reason: Reason


class LabelQueue:
    """The event with the most expected mistakes comes first, and recent mistakes count for more.

    Each answer refits the head, so an event like the last one falls back, and the asks vary. About
    one in ten is drawn at random, because accuracy on the hardest says little about the rest.
    """

    def __init__(
        self,
        station: Station,
        classifier: Classifier | None,
        *,
        in_order: bool = False,
        passed: Collection[int] = (),
    ) -> None:
        """With no classifier it goes by the stored predictions, which another keeps fresh."""
        self._store = station.store
        self._classifier = classifier
        self._in_order = in_order
        self._offset = random.Random(self._store.facts["seed"]).getrandbits(32)
        self._passed = set(passed)

    def next(self) -> Ask | None:
        """No event is offered twice, so one that the ranger skips waits for another queue."""
        known = self._species_known()
        if self._in_order or not known:
            ask = self._earliest()
        elif known == 1:  # there is no doubt to rank by yet
            ask = self._drawn()
        else:
            ask = self._most_useful()
            since = self._store.asks.labelled_events() - int(self._store.facts.get(_LAST_DRAW) or 0)
            urgent = ask is not None and ask.reason == "novel"
            if since >= RANDOM_EVERY + urgent * RANDOM_PATIENCE:
                ask = self._drawn()
        if ask:
            self._passed.add(ask.frames[0].event)
        return ask

    def _species_known(self) -> int:
        if self._classifier:
            self._classifier.refresh()
            return len(self._classifier.species)
        return len(known_species(self._store))

    def _earliest(self) -> Ask | None:
        frames = self._store.asks.earliest(self._passed)
        return Ask(frames, "earliest") if frames else None

    def _drawn(self) -> Ask | None:
        with self._store.transaction():
            frames = self._store.asks.draw(self._passed, self._offset)
            self._store.facts[_LAST_DRAW] = str(self._store.asks.labelled_events())
        return Ask(frames, "random") if frames else None

    def _most_useful(self) -> Ask | None:
        best, most = None, -1.0
        predict = self._classifier.update if self._classifier else self._store.scores.predictions
        for event, weight in self._store.asks.most_doubtful(self._passed, SHORTLIST).items():
            frames = self._store.asks.frames(event)
            predictions = predict([frame.image for frame in frames])
            worth = weight * sum(1 - (prediction.confidence or 0) for prediction in predictions)
            if frames and worth > most:
                novel = 2 * sum(bool(each.novel) for each in predictions) >= len(frames)
                best, most = Ask(frames, "novel" if novel else "doubtful"), worth
        return best
