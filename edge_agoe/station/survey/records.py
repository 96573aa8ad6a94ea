"""The station's records, for handing on."""

import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from edge_agoe.errors import Refusal
from edge_agoe.formats.survey import Shot, Survey
from edge_agoe.formats.visits import cover, identify
from edge_agoe.station.people import people
from edge_agoe.station.state import Station
from edge_agoe.station.store.selection import EVERYTHING, Selection
from edge_agoe.station.survey.describing import read_project

log = logging.getLogger(__name__)


def bring_up_to_date(station: Station) -> None:
    """With no daemon, this is when labels reach the predictions, so that labelling stays quick.

    A full disk or a model that cannot run must not keep the labels from getting out.
    """
    store = station.store
    if not store.scores.are_current(store.models.serving().id, store.labels.revision()):
        try:
            from edge_agoe.station.model.classifier import rescore_unless_watched

            rescore_unless_watched(station)
        except (ImportError, Refusal) as cause:
            log.warning("Some predictions are older than the latest labels. %s", cause)


def read_survey(station: Station, selection: Selection) -> Survey:
    """Paths start from the watched folder, or from the folder that holds all the watched ones."""
    store = station.store
    files = _as_files(store.gallery.shots(selection))
    failures = store.gallery.failures() if selection == EVERYTHING else []
    folders = {shot.folder for shot in files} | {folder for folder, _, _ in failures}
    root = posixpath.commonpath(list(folders or ["/"]))
    inside = {folder: folder.removeprefix(root).strip("/") for folder in folders}
    return Survey(
        root=root,
        files=[
            replace(s, folder=root, file=posixpath.join(inside[s.folder], s.file)) for s in files
        ],
        failures={posixpath.join(inside[folder], file): cause for folder, file, cause in failures},
        cameras=store.register.cameras(),
        scientific_names=store.register.scientific_names(),
        people=people(store),
        project=read_project(store),
    )


def _as_files(shots: Iterable[Shot]) -> list[Shot]:
    by_file = defaultdict(list)
    for shot in shots:
        by_file[shot.clip.sha256 if shot.clip else shot.sha256].append(shot)
    return [_whole_clip(each, key) if each[0].clip else each[0] for key, each in by_file.items()]


def _whole_clip(frames: Sequence[Shot], sha256: str) -> Shot:
    """Other tools know a clip as one file, so its frames are summed up like an event's."""
    said = tuple(identify(frames))
    guess = identify([replace(frame, labels=()) for frame in frames])
    shown, sampled = cover(frames, said).clip, tuple(f.clip.frame for f in frames if f.clip)
    return replace(
        frames[0],
        sha256=sha256,
        labels=tuple(each for each in said if each.source != "prediction"),
        prediction=next(iter(guess), None),
        clip=shown and replace(shown, sampled=sampled),
    )
