"""The events with a ranger's label that the serving backbone has not learned from."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from edge_agoe.models.heads.head import Head, classes
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.online.sketch import Sketch
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.heads import labelled_set, prior_of
from edge_agoe.predict.memory import replay_memory
from edge_agoe.predict.zero_shot import named_frames
from edge_agoe.station.state import Station
from edge_agoe.store.models import Model

MIN_EVENTS = 2


@dataclass(frozen=True, order=True)
class Score:
    """Lower is better. The Brier score settles equal errors."""

    error: float
    brier: float

    @classmethod
    def of(cls, held_out: HeldOut) -> "Score":
        return cls(float(held_out.errors().mean()), float(held_out.brier_scores().mean()))


class ValidationSet:
    def __init__(self, station: Station) -> None:
        store, embeddings = station.store, EmbeddingCache(station.store, station.load_encoder)
        self.memory = replay_memory(store, station.settings.memory_size)
        self.embeddings, self.views = embeddings, embeddings.views
        trained = store.rounds.trained_events(store.models.serving())
        judged = [each for each in self.memory if each.event not in trained and not each.machine]
        self._judged, self._counts = {each.label for each in judged}, store.labels.species_counts()
        events = {each.event for each in judged}
        self.figures: dict[str, Any] = {"frames": len(judged), "events": len(events)}
        self._labelled = cache(partial(labelled_set, store, embeddings, memory=self.memory))
        self._prior = partial(prior_of, embeddings, named=named_frames(store, self.memory))

    @property
    def shortfall(self) -> str | None:
        if (events := self.figures["events"]) < MIN_EVENTS:
            return f"Too few held-out events to judge on: {events} of {MIN_EVENTS}."
        return None

    def has_head(self, fleet: Sketch | None) -> bool:
        return len(classes(self.memory, fleet)[0]) > 1

    def carry(self, fleet: Sketch | None, source: Model, target: Model) -> Sketch | None:
        """It holds for images like this station's labelled ones, and hardly for other species."""
        if fleet is None or source == target:
            return fleet
        return fleet.carried(self._labelled(source).features, self._labelled(target).features)

    def predict(self, model: Model, fleet: Sketch | None, unseen: Collection[int] = ()) -> HeldOut:
        """Each judged event, by the head that would serve if it were fitted on all the others.

        It is not calibrated on the `unseen` events either.
        """
        labelled = self._labelled(model)
        labelled = replace(labelled, trained={*labelled.trained, *unseen})
        held_out = Head(labelled, self._counts, self._prior(model, fleet)).held_out
        assert held_out, "The memory has labels"
        return held_out.of_labels(self._judged)
