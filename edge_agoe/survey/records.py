"""The station's records, gathered for an export."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from edge_agoe.records.effort import Effort
from edge_agoe.records.images import ImageRecord, Survey
from edge_agoe.records.visits import cover, identify
from edge_agoe.store import Store
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.metadata import read_project


def read_efforts(store: Store, selection: Selection) -> list[Effort]:
    """Of the chosen deployments and days. No other filter changes effort."""
    chosen = [
        each
        for each in store.deployments.all().values()
        if not each.is_unassigned
        and (each.id in selection.deployments or not selection.deployments)
    ]
    days = selection.since, selection.until
    return [Effort.of(each, store.deployments.contents(each), *days) for each in chosen]


def read_survey(store: Store, selection: Selection) -> Survey:
    """Paths start from the watched folder, or from the folder that holds all the watched ones."""
    files = _as_files(store.records.select(selection))
    failures = store.records.failures() if replace(selection, through=None) == EVERYTHING else []
    folders = {record.folder for record in files} | {each.folder for each in failures}
    root = posixpath.commonpath(list(folders or ["/"]))
    inside = {folder: folder.removeprefix(root).strip("/") for folder in folders}
    return Survey(
        root=root,
        files=[
            replace(s, folder=root, file=posixpath.join(inside[s.folder], s.file)) for s in files
        ],
        failures={posixpath.join(inside[f.folder], f.file): f.cause for f in failures},
        deployments=store.deployments.all(),
        scientific_names=store.metadata.scientific_names(),
        people=store.metadata.people(),
        project=read_project(store),
    )


def _as_files(records: Iterable[ImageRecord]) -> list[ImageRecord]:
    by_file = defaultdict(list)
    for record in records:
        by_file[record.clip.sha256 if record.clip else record.sha256].append(record)
    return [_whole_clip(each, key) if each[0].clip else each[0] for key, each in by_file.items()]


def _whole_clip(frames: Sequence[ImageRecord], sha256: str) -> ImageRecord:
    """Other tools know a clip as one file, so its frames are summed up like an event's."""
    said = tuple(identify(frames))
    guess = identify([replace(frame, labels=()) for frame in frames])
    shown, sampled = cover(frames, said).clip, tuple(f.clip.frame for f in frames if f.clip)
    return replace(
        frames[0],
        sha256=sha256,
        labels=tuple(each for each in said if each.source != "prediction"),
        prediction=next(iter(guess), None),
        also_predicted=tuple(guess[1:]),
        clip=shown and replace(shown, sampled=sampled),
    )
