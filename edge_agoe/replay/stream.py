"""Playing rounds of labelled frames through one station: predict each round, then learn from it."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import Species, label_images
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.learn.trainer import Trainer
from edge_agoe.models.heads.head import classes
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.second_look import SecondLook
from edge_agoe.predict.settle import Settler
from edge_agoe.records.examples import Example
from edge_agoe.records.prediction import Prediction
from edge_agoe.records.species import UNKNOWN
from edge_agoe.replay.budget import Choice, LabelBudget
from edge_agoe.replay.measures import Measure, measure
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.models import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stream:
    dataset: Dataset
    rounds: Sequence[Sequence[Path]]
    offline: int  # the rounds that are learned before scoring starts
    budget: LabelBudget


@dataclass(frozen=True)
class Scored:
    """A frame after the offline stage, and all that was said of it before its label."""

    image: int
    event: int
    truth: Species
    unforeseeable: bool  # none of its species had a label
    first: Prediction
    final: Prediction  # after the second look
    baselines: dict[str, str] = field(default_factory=dict)


def measure_of(frames: Sequence[Scored], which: str) -> Measure:
    """`which` is "first", "final" or a baseline's name."""
    guesses = [each.baselines.get(which) or getattr(each, which).species for each in frames]
    return measure([each.truth for each in frames], guesses)


def play(
    station: Station, stream: Stream, *, adapts: bool, baselines: bool = False
) -> list[Scored]:
    store, settler, second_look = station.store, Settler(station), SecondLook(station)
    ingester, ranger = Ingester(station, settler), SimulatedRanger(store, settler, stream.budget)
    baseline = partial(Baseline, EmbeddingCache(store, station.load_encoder), store.models.frozen())
    trainer = Trainer(station)

    def learn() -> None:
        """As the daemon does."""
        second_look.finish()
        if adapts:
            trainer.catch_up(back_off=True)

    offline = [path for paths in stream.rounds[: stream.offline] for path in paths]
    label_images(store, first := ingest(store, ingester, stream.dataset, offline), "replay")
    learn()
    fix, seen, scored = baseline(store.labels.examples()), set(first), list[Scored]()
    for number, paths in enumerate(stream.rounds[stream.offline :], stream.offline + 1):
        taken = ingest(store, ingester, stream.dataset, paths)
        labels = {image: species for image, species in taken.items() if image not in seen}
        images, known = list(labels), store.labels.species_counts().keys()
        seen |= labels.keys()
        heads = {"frozen_ridge": baseline(store.labels.examples()), "fix": fix} if baselines else {}
        guesses = {name: head.guesses(images) for name, head in heads.items()}
        second_look.finish()
        for place, (image, final) in enumerate(zip(images, settler.answers(images), strict=True)):
            truth, said = labels[image], {name: each[place] for name, each in guesses.items()}
            event, arrival = store.images.event_of(image), store.predictions.first(image)
            is_new = known.isdisjoint(truth)
            scored.append(Scored(image, event, truth, is_new, arrival, final, said))
        errors = (measure_of(scored, which).error for which in ("first", "final"))
        done = number, len(stream.rounds)
        log.info("Replayed %d of %d rounds: error %.1f%%, final %.1f%%.", *done, *errors)
        ranger.visit(labels)
        learn()
    if not scored:
        root = stream.dataset.root
        raise Refusal(f"No new, readable image in {root} comes after the offline stage.")
    return scored


class Baseline:
    """The starting backbone, with a ridge head fitted on all of these examples."""

    def __init__(
        self, embeddings: EmbeddingCache, frozen: Model, examples: Sequence[Example]
    ) -> None:
        self._embeddings, self._frozen = embeddings, frozen
        self._species, _ = classes(examples)
        self._head = embeddings.fit_ridge(frozen, examples) if examples else None

    def guesses(self, images: Sequence[int]) -> list[str]:
        if self._head is None or not images:
            return [UNKNOWN] * len(images)
        logits = self._head.logits(self._embeddings.of_images(self._frozen, images))
        return [self._species[best] for best in logits.argmax(axis=1)]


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
            events = sorted(self._ranks, key=self._ranks.__getitem__)
            return next(filter(None, map(self._store.queue.unlabelled, events)), [])
        self._settler.settle()  # as the daemon does between visits
        query = self._queue.next()
        return list(query.images) if query else []
