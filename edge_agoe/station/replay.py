"""Playing a labelled folder through a scratch station: predict each round, then learn from it."""

import logging
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.station.classifier import Classifier
from edge_agoe.station.creation import initialise
from edge_agoe.station.dataset import Dataset, take_in
from edge_agoe.station.embedder import Embedder
from edge_agoe.station.labelling import Species, label_images
from edge_agoe.station.learning.trainer import Trainer
from edge_agoe.station.memory import classes
from edge_agoe.station.settings import Settings
from edge_agoe.station.species import UNKNOWN
from edge_agoe.station.state import Station, open_station
from edge_agoe.station.store.labels import Example
from edge_agoe.vision.decode import capture_time

log = logging.getLogger(__name__)

ROUND_FRAMES = 16
OFFLINE_ROUNDS = 14


@dataclass(frozen=True)
class Measure:
    """Both are in per cent."""

    error: float
    macro_f1: float


@dataclass(frozen=True)
class Report:
    """The fields are the keys of `replay --json`."""

    architecture: str
    provider: str
    seed: int
    rounds: int
    offline_rounds: int
    offline_frames: int
    frames: int  # those scored: all after the offline stage
    failed: int
    station: Measure
    frozen_ridge: Measure
    fix: Measure
    floor: float  # the error from species that had no label yet
    exports: int
    promotions: int


def replay(dataset: Dataset, settings: Settings, offline_rounds: int | None = None) -> Report:
    rounds = into_rounds(list(dataset.labels), settings.event_gap_seconds, dataset.in_class_folders)
    offline = offline_rounds or max(1, min(OFFLINE_ROUNDS, len(rounds) // 4))
    if len(rounds) <= offline:
        raise Refusal(
            f"{dataset.root} makes {len(rounds)} round(s) of {ROUND_FRAMES} frames or more, and "
            f"the offline stage takes {offline}. That leaves none to score: give more events."
        )
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-replay-") as scratch,
        open_station(Path(scratch), settings, create=True) as station,
    ):
        initialise(station)
        return _play(station, dataset, rounds, offline)


def into_rounds(paths: Sequence[Path], event_gap: float, shuffle_undated: bool) -> list[list[Path]]:
    """Whole events in time order, with a round closed once it has enough frames.

    Undated frames come last, as events of one frame. They keep their order, unless that is an
    order by species.
    """
    times = {path: capture_time(path) for path in paths}
    dated = sorted((time, path) for path, time in times.items() if time)
    undated = [path for path in paths if times[path] is None]
    if undated:
        log.warning("%d frames have no capture time, and are played after the rest.", len(undated))
    if shuffle_undated:
        np.random.default_rng(0).shuffle(undated)
    rounds: list[list[Path]] = []
    previous = datetime.min
    for time, path in [*dated, *((None, path) for path in undated)]:
        new_event = time is None or (time - previous).total_seconds() > event_gap
        if not rounds or (new_event and len(rounds[-1]) >= ROUND_FRAMES):
            rounds.append([])
        rounds[-1].append(path)
        previous = time or previous
    return rounds


def _play(station: Station, dataset: Dataset, rounds: list[list[Path]], offline: int) -> Report:
    store, classifier, trainer = station.store, Classifier(station), Trainer(station)
    frozen = Embedder(station, store.models.frozen())

    def teach(labels: Mapping[int, Species]) -> None:
        label_images(store, labels, "replay")
        trainer.catch_up()

    first = take_in(station, classifier, dataset, [p for paths in rounds[:offline] for p in paths])
    teach(first)
    fix = _Baseline(frozen, store.labels.examples())
    truth: list[Species] = []
    guesses: dict[str, list[str]] = {"station": [], "frozen_ridge": [], "fix": []}
    unforeseeable = 0
    for number, paths in enumerate(rounds[offline:], offline + 1):
        taken = take_in(station, classifier, dataset, paths)
        labels = {image: species for image, species in taken.items() if not store.labels.of(image)}
        images = list(labels)
        truth += labels.values()
        guesses["station"] += map(store.scores.first_prediction, images)
        guesses["frozen_ridge"] += _Baseline(frozen, store.labels.examples()).guesses(images)
        guesses["fix"] += fix.guesses(images)
        unforeseeable += sum(map(store.labels.species_counts().keys().isdisjoint, labels.values()))
        so_far = measure(truth, guesses["station"]).error
        log.info("Replayed %d of %d rounds: error %.1f%%.", number, len(rounds), so_far)
        teach(labels)
    if not truth:
        raise Refusal(f"No new, readable image in {dataset.root} comes after the offline stage.")
    outcomes = Counter(decision.outcome for decision in store.models.decisions()[1:])
    return Report(
        architecture=station.manifest.architecture,
        provider=classifier.provider,
        seed=station.settings.seed,
        rounds=len(rounds),
        offline_rounds=offline,
        offline_frames=len(first),
        frames=len(truth),
        failed=store.images.counts().failed,
        floor=100 * unforeseeable / len(truth),
        exports=outcomes.total(),
        promotions=outcomes["promoted"],
        **{name: measure(truth, guessed) for name, guessed in guesses.items()},
    )


class _Baseline:
    """The starting backbone, with a ridge head fitted on all of these examples."""

    def __init__(self, frozen: Embedder, examples: Sequence[Example]) -> None:
        self._frozen = frozen
        self._species, _ = classes(examples)
        self._head = frozen.fit_head(examples) if examples else None

    def guesses(self, images: Sequence[int]) -> list[str]:
        if self._head is None or not images:
            return [UNKNOWN] * len(images)
        logits = self._head.logits(self._frozen.of(images))
        return [self._species[best] for best in logits.argmax(axis=1)]


def measure(truth: Sequence[Species], guesses: Sequence[str]) -> Measure:
    """A guess at a frame with several species is right if it names one of them."""
    hits = Counter(guess for guess, species in zip(guesses, truth, strict=True) if guess in species)
    actual, guessed = Counter(name for species in truth for name in species), Counter(guesses)
    f1 = [2 * hits[name] / (actual[name] + guessed[name]) for name in sorted(actual)]
    return Measure(
        error=100 * (len(truth) - hits.total()) / max(len(truth), 1),
        macro_f1=100 * sum(f1) / max(len(f1), 1),
    )
