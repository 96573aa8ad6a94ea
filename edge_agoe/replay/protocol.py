"""Playing a labelled folder through a scratch station: predict each round, then learn from it."""

import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.formats.species import UNKNOWN
from edge_agoe.inference.examples import Example
from edge_agoe.inference.head import classes
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import Species, label_images
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.online.calibration import calibration_error
from edge_agoe.replay.budget import ALL_LABELS, LabelBudget
from edge_agoe.replay.cache import CachingStation
from edge_agoe.replay.first_day import FirstDay, contact_sheet, play_first_day
from edge_agoe.replay.measures import Measure, measure, missed_events
from edge_agoe.replay.ranger import SimulatedRanger
from edge_agoe.serving.embeddings import EmbeddingCache
from edge_agoe.serving.scorer import Scorer
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.store.models import Model
from edge_agoe.training.initialisation import initialise
from edge_agoe.training.trainer import Trainer
from edge_agoe.vision.decode import capture_time

log = logging.getLogger(__name__)

ROUND_FRAMES = 16
OFFLINE_ROUNDS = 14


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
    label_share: float
    label_choice: str
    labelled_events: int  # of `events`; these three leave out the offline stage
    events: int
    labelled_frames: int
    calibration_error: float
    missed_events: float
    exports: int  # the candidates that the gate judged
    promotions: int
    detector: str | None
    first_day: FirstDay | None  # at arrival, with no labels at all
    first_day_revised: FirstDay | None  # and once all the frames have come


def replay(
    dataset: Dataset,
    settings: Settings,
    offline_rounds: int | None = None,
    budget: LabelBudget = ALL_LABELS,
    *,
    cache: Path | None = None,
    picture: Path | None = None,
) -> Report:
    """`cache` keeps the frozen models' outputs between runs. `picture` gets a contact sheet."""
    if picture and (picture.is_dir() or not picture.parent.is_dir()):
        raise Refusal(f"Cannot write {picture}. Give --picture a file in a folder that exists.")
    rounds = into_rounds(list(dataset.labels), settings.event_gap_seconds, dataset.in_class_folders)
    offline = offline_rounds or offline_stage(len(rounds))
    if len(rounds) <= offline:
        raise Refusal(
            f"{dataset.root} makes {len(rounds)} round(s) of {ROUND_FRAMES} frames or more, and "
            f"the offline stage takes {offline}. That leaves none to score: give more events."
        )
    with tempfile.TemporaryDirectory(prefix="edge-agoe-replay-") as name:
        scratch = Path(name)
        cache = cache or scratch / "cache"
        with open_station(scratch / "learning", settings, create=True) as station:
            initialise(station, dataset.input_size())
            has_detector = station.store.detections.detector() is not None
        days: Sequence[FirstDay | None] = None, None
        if has_detector:
            shutil.copytree(scratch / "learning", scratch / "unlabelled")
            with open_station(scratch / "unlabelled", settings) as station:
                cached = CachingStation(**vars(station), cache=cache)
                days = play_first_day(cached, dataset, list(chain.from_iterable(rounds)))
        with open_station(scratch / "learning", settings) as station:
            cached = CachingStation(**vars(station), cache=cache)
            report = _play(cached, dataset, rounds, offline, budget, picture)
    return replace(report, first_day=days[0], first_day_revised=days[1])


def offline_stage(rounds: int) -> int:
    """How many of so many rounds are learned before scoring starts."""
    return max(1, min(OFFLINE_ROUNDS, rounds // 4))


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


def _play(
    station: Station,
    dataset: Dataset,
    rounds: list[list[Path]],
    offline: int,
    budget: LabelBudget,
    picture: Path | None,
) -> Report:
    store, scorer, trainer = station.store, Scorer.of(station), Trainer(station)
    ingester, ranger = Ingester.of(station, scorer), SimulatedRanger(store, scorer, budget)
    baseline = partial(Baseline, EmbeddingCache(store, station.load_encoder), store.models.frozen())
    first = ingest(store, ingester, dataset, [p for paths in rounds[:offline] for p in paths])
    label_images(store, first, "replay")
    _revise(scorer)
    trainer.catch_up()
    fix = baseline(store.labels.examples())
    truth: dict[int, Species] = {}
    guesses: dict[str, list[str]] = {"station": [], "frozen_ridge": [], "fix": []}
    unforeseeable = 0
    for number, paths in enumerate(rounds[offline:], offline + 1):
        taken = ingest(store, ingester, dataset, paths)
        labels = {i: species for i, species in taken.items() if i not in first and i not in truth}
        images = list(labels)
        truth |= labels
        guesses["station"] += (store.predictions.first(image).species for image in images)
        guesses["frozen_ridge"] += baseline(store.labels.examples()).guesses(images)
        guesses["fix"] += fix.guesses(images)
        unforeseeable += sum(map(store.labels.species_counts().keys().isdisjoint, labels.values()))
        so_far = measure(list(truth.values()), guesses["station"]).error
        log.info("Replayed %d of %d rounds: error %.1f%%.", number, len(rounds), so_far)
        _revise(scorer)
        ranger.visit(labels)
        _revise(scorer)
        trainer.catch_up()
    if not truth:
        raise Refusal(f"No new, readable image in {dataset.root} comes after the offline stage.")
    answers, events = list(truth.values()), [store.images.event_of(image) for image in truth]
    labelled = [event for image, event in zip(truth, events, strict=True) if store.labels.of(image)]
    right = [guess in species for guess, species in zip(guesses["station"], answers, strict=True)]
    confidences = [store.predictions.first(image).confidence or 0.0 for image in truth]
    outcomes = Counter(decision.outcome for decision in store.models.decisions()[1:])
    if picture:
        contact_sheet(store, scorer, list(truth)).save(picture, "JPEG", quality=90)
    return Report(
        first_day=None,
        first_day_revised=None,
        detector=detector.name if (detector := store.detections.detector()) else None,
        architecture=store.models.manifest.require().architecture,
        provider=scorer.loader.current.classifier.encoder.provider,
        seed=station.settings.seed,
        rounds=len(rounds),
        offline_rounds=offline,
        offline_frames=len(first),
        frames=len(truth),
        failed=store.images.counts().failed,
        floor=100 * unforeseeable / len(truth),
        label_share=budget.share,
        label_choice=budget.choice.value,
        labelled_events=len(set(labelled)),
        events=len(set(events)),
        labelled_frames=len(labelled),
        calibration_error=calibration_error(np.array(confidences), np.array(right)),
        missed_events=missed_events(answers, guesses["station"], events),
        exports=outcomes.total(),
        promotions=outcomes["promoted"],
        **{name: measure(answers, guessed) for name, guessed in guesses.items()},
    )


def _revise(scorer: Scorer) -> None:
    """As an idle daemon does. No first prediction is changed by it."""
    while scorer.revise():
        pass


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
