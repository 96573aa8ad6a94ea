"""The station's records, gathered for an export."""

import posixpath
from dataclasses import replace
from datetime import datetime

from edge_agoe.records.effort import Doubt
from edge_agoe.records.filters import Filters
from edge_agoe.records.images import ImageRecord, Survey
from edge_agoe.records.summaries import EventSummary
from edge_agoe.records.visits import as_files
from edge_agoe.store import Store
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.metadata import read_project
from edge_agoe.survey.neighbours import place_timeless_files
from edge_agoe.tables.coverage import Coverage
from edge_agoe.tables.study import Study


def read_survey(store: Store, selection: Selection) -> Survey:
    """Paths start from the watched folder, or from the folder that holds all the watched ones."""
    files = as_files(store.records.select(selection))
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


class _StationArchive:
    name = ""

    def __init__(self, store: Store) -> None:
        self._store, self.coverage = store, read_coverage(store)

    def records(self, filters: Filters) -> list[ImageRecord]:
        return list(self._store.records.select(replace(Selection(**vars(filters)), species=())))

    def summaries(self, filters: Filters) -> list[EventSummary]:
        return self._store.summaries.select(Selection(**vars(filters)))

    def undated(self) -> dict[int, list[Doubt]]:
        placed = place_timeless_files(self._store, undated=True)
        return {file.image: places for file, places in placed if file.card}


def read_study(store: Store) -> Study:
    facts = store.metadata
    names = facts.all_taxa(), facts.not_species(), facts.people()
    return Study([_StationArchive(store)], *names, read_project(store))


def read_coverage(store: Store) -> Coverage:
    known = store.deployments.all()
    return Coverage(
        deployments=known,
        contents={id_: store.deployments.contents(each) for id_, each in known.items()},
        days={id_: store.cards.days(id_) for id_ in known},
        failures={file.id: places for file, places in place_timeless_files(store)},
        as_of=datetime.now(),
    )
