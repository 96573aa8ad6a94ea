"""Playing rounds of labelled frames through one station: predict each round, then learn from it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import Species, label_images
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.learn.trainer import Trainer
from edge_agoe.models.heads.head import classes
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.second_look import SecondLook
from edge_agoe.predict.settle import Settler
from edge_agoe.records.examples import Example
from edge_agoe.records.prediction import Prediction
from edge_agoe.records.species import UNKNOWN
from edge_agoe.replay.budget import LabelBudget
from edge_agoe.replay.measures import Measure, measure
from edge_agoe.replay.ranger import SimulatedRanger
from edge_agoe.station.state import Station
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
    ingester, ranger = Ingester.of(station, settler), SimulatedRanger(store, settler, stream.budget)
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
            scored.append(
                Scored(image, event, truth, known.isdisjoint(truth), arrival, final, said)
            )
        errors = (measure_of(scored, which).error for which in ("first", "final"))
        log.info(
            "Replayed %d of %d rounds: error %.1f%%, final %.1f%%.",
            number,
            len(stream.rounds),
            *errors,
        )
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
