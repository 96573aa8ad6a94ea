"""The replay protocol: a labelled folder as rounds, and the figures of stations that play them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.online.calibration import calibration_error
from edge_agoe.predict.second_look import SecondLook
from edge_agoe.predict.settle import Settler
from edge_agoe.records.kinds import ANIMAL, EMPTY
from edge_agoe.records.prediction import is_novel
from edge_agoe.records.species import UNKNOWN
from edge_agoe.replay.budget import ALL_LABELS, LabelBudget
from edge_agoe.replay.cache import scratch_stations
from edge_agoe.replay.first_day import FirstDay, contact_sheet, play_first_day, species_errors
from edge_agoe.replay.learning_curve import Point, learning_curve
from edge_agoe.replay.measures import Measure, missed_events, percent
from edge_agoe.replay.stream import Scored, Stream, measure_of, play
from edge_agoe.replay.survey import SurveyFigures, measure_survey
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station
from edge_agoe.store.taxa import NOT_TAXA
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
    final: Measure  # after the second look
    unadapted: Measure  # the same station with no rounds
    last_third: Measure  # `station` and `unadapted` again, on the last third of the frames
    unadapted_last_third: Measure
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
    named_events: float | None  # after the second look, in per cent of those with an animal
    named_right: float | None
    new_species_flagged: float | None  # as novel, in per cent of their events, like the next
    other_events_flagged: float | None
    exports: int  # the candidates that the gate judged
    promotions: int
    detector: str | None
    teacher: str | None
    first_day: FirstDay | None = None  # at arrival, with no labels at all
    first_day_revised: FirstDay | None = None  # and once all the frames have come
    learning_curve: list[Point] | None = None
    zero_shot_error: float | None = None  # on animal frames, with a list and no label
    commonest_species_error: float | None = None  # of always guessing that, on the same frames
    survey: SurveyFigures | None = None


def replay(
    dataset: Dataset,
    settings: Settings,
    offline_rounds: int | None = None,
    budget: LabelBudget = ALL_LABELS,
    *,
    cache: Path | None = None,
    picture: Path | None = None,
    cold_start: bool = True,
    draws: int = 0,
) -> Report:
    """`cache` keeps the frozen models' outputs between runs. `picture` gets a contact sheet."""
    if picture and (picture.is_dir() or not picture.parent.is_dir()):
        raise Refusal(f"Cannot write {picture}. Give --picture a file in a folder that exists.")
    stream = stream_of(dataset, settings, offline_rounds, budget)
    with scratch_stations(dataset, settings, cache) as new_station:
        with new_station() as station:
            frames = play(station, stream, adapts=True, baselines=True)
            report = _report(station, stream, frames)
            if picture:
                images = [frame.image for frame in frames]
                sheet = contact_sheet(station.store, Settler(station), images)
                sheet.save(picture, "JPEG", quality=90)
        if report.promotions:  # until one, rounds change no prediction
            log.info("Playing it again with no rounds.")
            with new_station() as station:
                frames = play(station, stream, adapts=False)
            report = replace(
                report,
                unadapted=measure_of(frames, "first"),
                unadapted_last_third=_last_third(frames),
            )
        if cold_start:
            log.info("Playing it again from a cold start.")
            with new_station() as station:
                report = _with_cold_start(report, station, stream)
        if draws:
            log.info("Playing it again as a survey whose cards are read first.")
            with new_station() as station:
                truth = ingest(station.store, Ingester(station), dataset, [*chain(*stream.rounds)])
                report = replace(report, survey=measure_survey(station, truth, draws))
    return report


def stream_of(
    dataset: Dataset,
    settings: Settings,
    offline: int | None = None,
    budget: LabelBudget = ALL_LABELS,
) -> Stream:
    rounds = into_rounds(list(dataset.labels), settings.event_gap_seconds, dataset.in_class_folders)
    offline = offline or offline_stage(len(rounds))
    if len(rounds) <= offline:
        raise Refusal(
            f"{dataset.root} makes {len(rounds)} round(s) of {ROUND_FRAMES} frames or more, and "
            f"the offline stage takes {offline}. That leaves none to score: give more events."
        )
    return Stream(dataset, rounds, offline, budget)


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


def novel_shares(frames: Sequence[Scored]) -> list[float | None]:
    """The per cent flagged, of the events that bring a species with no label, and of the others."""
    events = defaultdict(list)
    for frame in frames:
        events[frame.event].append(frame)
    flags: dict[bool, list[bool]] = {True: [], False: []}
    for event in events.values():
        is_new = any(frame.unforeseeable for frame in event)
        flags[is_new].append(is_novel([frame.final for frame in event]))
    return list(map(percent, flags.values()))


def named_shares(frames: Sequence[Scored]) -> list[float | None]:
    """The per cent of the animal events that are named, and of those names that are right."""
    truth, names = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
    for frame in frames:
        truth[frame.event] |= frame.truth
        if not frame.final.rollup and frame.final.species not in (ANIMAL, EMPTY, UNKNOWN):
            names[frame.event].add(frame.final.species)
    named = (bool(names[event]) for event in truth if truth[event] - NOT_TAXA)
    return [percent(named), percent(name in truth[e] for e in truth for name in names[e])]


def _last_third(frames: Sequence[Scored]) -> Measure:
    return measure_of(frames[2 * len(frames) // 3 :], "first")


def _report(station: Station, stream: Stream, frames: Sequence[Scored]) -> Report:
    """As if rounds had changed nothing, and with no cold start."""
    store, first = station.store, measure_of(frames, "first")
    answers, events = [each.truth for each in frames], [each.event for each in frames]
    guesses = [each.first.species for each in frames]
    confidences = [each.first.confidence or 0 for each in frames]
    labelled = [each.event for each in frames if store.records.get(each.image).by_ranger]
    right = [each.first.species in each.truth for each in frames]
    outcomes = Counter(decision.outcome for decision in store.models.decisions()[1:])
    counts, novel, named = store.images.counts(), novel_shares(frames), named_shares(frames)
    return Report(
        architecture=store.models.manifest.require().architecture,
        provider=store.models.provider.require(),
        seed=station.settings.seed,
        rounds=len(stream.rounds),
        offline_rounds=stream.offline,
        offline_frames=counts.images - counts.failed - len(frames),
        frames=len(frames),
        failed=counts.failed,
        station=first,
        final=measure_of(frames, "final"),
        unadapted=first,
        last_third=_last_third(frames),
        unadapted_last_third=_last_third(frames),
        frozen_ridge=measure_of(frames, "frozen_ridge"),
        fix=measure_of(frames, "fix"),
        floor=100 * sum(each.unforeseeable for each in frames) / len(frames),
        label_share=stream.budget.share,
        label_choice=stream.budget.choice.value,
        labelled_events=len(set(labelled)),
        events=len(set(events)),
        labelled_frames=len(labelled),
        calibration_error=calibration_error(np.array(confidences), np.array(right)),
        missed_events=missed_events(answers, guesses, events),
        named_events=named[0],
        named_right=named[1],
        new_species_flagged=novel[0],
        other_events_flagged=novel[1],
        exports=outcomes["shadow"],
        promotions=outcomes["promoted"],
        detector=detector.name if (detector := store.detections.detector()) else None,
        teacher=teacher.name if (teacher := store.second_look.teacher()) else None,
    )


def _with_cold_start(report: Report, station: Station, stream: Stream) -> Report:
    store, paths = station.store, list(chain.from_iterable(stream.rounds))
    days = play_first_day(station, stream.dataset, paths)
    if store.detections.detector():
        report = replace(report, first_day=days[0], first_day_revised=days[1])
    SecondLook(station).finish()
    settler = Settler(station)
    truth = ingest(store, Ingester(station, settler), stream.dataset, paths)
    if store.zero_shot.file():
        zero_shot, commonest = species_errors(settler, truth)
        report = replace(report, zero_shot_error=zero_shot, commonest_species_error=commonest)
    return replace(report, learning_curve=learning_curve(store, settler, truth))
