"""Keeping the copy of a station's survey current, and the species page's index with it."""

from collections.abc import Sequence
from functools import partial

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import Report, SurveyUpdate
from edge_agoe.protocol.survey import unpack
from edge_agoe.records.filters import Filters
from edge_agoe.records.names import printable
from edge_agoe.records.species import require_species
from edge_agoe.records.visits import as_files, find_visits
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.store import Store
from edge_agoe.server.store.sightings import UNDATED, Sighting
from edge_agoe.server.store.stations import StationRecord
from edge_agoe.server.survey.archive import SentArchive, read_archives, read_events
from edge_agoe.server.survey.names import NEVER_MERGED, Names, key_of
from edge_agoe.tables.sheets import ExportOptions


def held_revision(store: Store, station: int, identity: str | None) -> str:
    return survey.revision if (survey := store.surveys.find(station, identity)) else ""


def note_report(store: Store, station: StationRecord, report: Report) -> None:
    """After the report is recorded."""
    if report.identity and (report.survey or report.unfinished):
        if not store.surveys.find(station.id, report.identity):
            store.surveys.add(station.id, report.identity)
        survey = store.surveys.find(station.id, report.identity)
        assert survey
        if report.survey and report.survey.revision == survey.revision:
            store.surveys.set(survey.id, behind=0, as_of=station.last_contact or 0)
        else:
            store.surveys.set(survey.id, behind=1)


def update_in(station: StationRecord, sha256: str) -> SurveyUpdate | None:
    """That of its latest report, if this is its file."""
    update = station.report and station.report.survey
    return update if update and update.file and update.file.sha256 == sha256 else None


def apply(store: Store, station: StationRecord, update: SurveyUpdate, data: bytes) -> None:
    """The file is not kept. The station's row is locked."""
    survey = store.surveys.find(station.id, station.identity)
    assert survey
    before = _species(_archives(store, station.id))
    changes = unpack(data, update.unpacked)
    added = store.surveys.change(survey.id, changes, whole=update.bases is None)
    store.stations.charge(station.id, added)
    now = station.last_contact or 0
    store.surveys.set(survey.id, revision=update.revision, as_of=now, behind=0)
    archives = _archives(store, station.id)
    store.sightings.count_names(before, _species(archives))
    _index(store, archives, read_names(store))


def read_names(store: Store) -> Names:
    return Names(store.sightings.names(), store.sightings.merges())


def merge(fleet: Fleet, name: str, target: str | None) -> None:
    """With no `target`, it undoes a merge. No station's own names change."""
    with fleet.database.transaction() as store:
        before, (name, *others) = read_names(store), sorted(require_species(name))
        if target is None and name not in before.merges:
            raise Refusal(
                f"{name} has not been merged. `edge-agoe server species` lists the merges."
            )
        if target is not None:
            target, *more = sorted(require_species(target))
            if others or more or name == target:
                raise Refusal("Give two different species: one to merge, and one to keep.")
            for each in NEVER_MERGED.intersection(before.find([name, target])):
                raise Refusal(f"{each} is not a species, and cannot be merged.")
        store.sightings.merge(name, target)
        after = read_names(store)
        changed = {
            each.survey.station
            for each in _archives(store, None)
            if _as_one(each, before) != _as_one(each, after)
        }
    for station in changed:
        with fleet.database.transaction() as store:
            store.stations.lock(station)
            _index(store, _archives(store, station), read_names(store))


def _archives(store: Store, station: int | None) -> list[SentArchive]:
    surveys = store.surveys.all(None if station is None else [station])
    return read_archives(store, surveys, partial(read_events, store))


def _species(archives: Sequence[SentArchive]) -> list[str]:
    return [key_of(*pair) for each in archives for pair in each.about.species.items()]


def _as_one(archive: SentArchive, names: Names) -> dict[str, str]:
    """Where two of a station's names are one species, the first stands for both."""
    first = dict[str, str]()
    taxa = archive.about.species
    return {name: first.setdefault(names.of(name, taxa[name]), name) for name in sorted(taxa)}


def _index(store: Store, archives: Sequence[SentArchive], names: Names) -> None:
    found, sites = [], {}
    for archive in archives:
        id_, coverage, taxa = archive.survey.id, archive.coverage, archive.about.species
        archive.species, known = _as_one(archive, names), coverage.deployments
        sites[id_] = {printable(each.site_name) for each in known.values()}
        records = as_files(archive.records(Filters()))
        for visit in find_visits(records, known, ExportOptions.independence):
            first, what = visit.records[0], visit.what
            key = key_of(what.species, taxa.get(what.species, ""))
            moment = int(first.moment) if first.dated else UNDATED
            is_confirmed = int(what.source == "ranger")
            found.append(
                Sighting(id_, printable(visit.site), key, moment, what.number, is_confirmed)
            )
        efforts = coverage.efforts(known.values())
        is_awaited = any(start < coverage.as_of for e in efforts for start, _ in e.unobserved)
        store.surveys.set(
            id_, unread=int(is_awaited or any(d.is_unassigned for d in known.values()))
        )
    store.sightings.replace(sites, found)
