"""The station's records, gathered for an export."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from edge_agoe.records.effort import Doubt
from edge_agoe.records.images import ImageRecord, Survey
from edge_agoe.records.visits import Visit, cover, find_visits, identify, is_a_species, unresolved
from edge_agoe.store import Store
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.metadata import read_project
from edge_agoe.survey.neighbours import place_timeless_files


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
        scientific_names=store.metadata.all_taxa(),
        people=store.metadata.people(),
        project=read_project(store),
    )


def read_detections(
    store: Store, selection: Selection, unsure: Container[int]
) -> tuple[list[Visit], set[Doubt]]:
    """For a history: the best guess at the visits that pass the filters, and all that may hide one.

    The `unsure` events may show any species, which matters where they fall in no one cell.
    """
    whole = Selection(through=selection.through, guesses=True)
    trusted = replace(whole, min_confidence=selection.min_confidence, by_ranger=selection.by_ranger)
    records = list(store.records.select(whole))
    kept = records if trusted == whole else list(store.records.select(trusted))
    timeless = place_timeless_files(store, undated=True)
    places = {file.image: found for file, found in timeless}

    def doubts_of(record: ImageRecord, species: str | None) -> list[Doubt]:
        if record.dated:
            return [Doubt(record.deployment, record.taken.date(), record.taken.date(), species)]
        found = places.get(record.image) or [Doubt(record.deployment)]
        return [each._replace(species=species) for each in found]

    doubts = {each for file, found in timeless if not file.card for each in found}
    for record in unresolved(records, {each.image for each in kept}):
        doubts.update(doubts_of(record, None))
    deployments = store.deployments.all()
    visits = find_visits(kept, deployments, 0)
    for visit in (each for each in visits if is_a_species(each.what)):
        for record in visit.records:
            if not record.dated or deployments[record.deployment].is_unassigned:
                species = None if record.event in unsure else visit.what.species
                doubts.update(doubts_of(record, species))
    return visits, doubts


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
