"""The tables for an occupancy model: a species' history, in two states or three."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace

from edge_agoe.formats import histories
from edge_agoe.formats.cells import Sheet
from edge_agoe.formats.histories import Cells, Occasions
from edge_agoe.records.effort import Doubt
from edge_agoe.records.filters import Filters
from edge_agoe.records.images import ImageRecord
from edge_agoe.records.visits import Visit, find_visits, is_a_species, unresolved
from edge_agoe.tables.history import Cell, Detections, Progress
from edge_agoe.tables.study import Archive, Study

log = logging.getLogger(__name__)


def history_table(
    study: Study, filters: Filters, occasions: Occasions, *, three_states: bool
) -> Sheet:
    """With three states, a best guess is 1 and a ranger's label 2, as for `unmarked::occuFP`.

    Each station's own labels say how far its chances can be trusted.
    """
    takes_guesses = three_states or filters.guesses
    guessed, doubted, confirmed, sure = (Cells(set) for _ in range(4))
    names = [*filters.species] or sorted(
        {name for archive in study.archives for name in _species_in(archive, filters, study.people)}
    )
    progress = defaultdict(list)
    for archive in study.archives:
        events = archive.summaries(filters.cleared())
        unsure = {
            each.event for each in events if not (takes_guesses or each.checked or each.named)
        }
        visits, doubts = _detections(archive, filters, unsure, study.people)
        guessed |= occasions.seen(each for each in visits if each.what.species in names)
        doubted |= occasions.in_doubt(doubts, archive.coverage.deployments)
        for name in names:
            found = Detections(events, occasions, name)
            _add(confirmed, name, found.confirmed)
            _add(sure, name, found.confirmed | found.sure)
            if not takes_guesses:
                _add(doubted, name, found.open())
                progress[name].append(found.progress())
    for name, each in progress.items():
        if (whole := Progress(*map(sum, zip(*each, strict=True)))).open_cells:
            log.warning("%s: %s `edge-agoe label --confirm` asks about them.", name, whole)
    levels = [guessed, confirmed][: 1 + three_states]
    if not takes_guesses:
        for key, numbers in guessed.items():
            doubted[key] |= numbers
        levels = [defaultdict(set, {key: sure[key] & guessed[key] for key in guessed})]
    return histories.table(occasions, names, levels, doubted, one=len(filters.species) == 1)


def _trusted(filters: Filters) -> Filters:
    return replace(filters, species=(), deployments=(), since=None, until=None, guesses=True)


def _guessed(archive: Archive, filters: Filters, people: Container[str]) -> list[ImageRecord]:
    """An unsure guess of a person stays `animal`. In a lone night frame, it mostly is one."""
    records = archive.records(filters)
    if any(e.source == "prediction" and e.species in people for r in records for e in r.best):
        answers = archive.records(replace(filters, guesses=False))
        unsure = {r.image: r for r in answers if any(each.guess in people for each in r.best)}
        records = [unsure.get(each.image, each) for each in records]
    return records


def _species_in(archive: Archive, filters: Filters, people: Container[str]) -> set[str]:
    records = _guessed(archive, _trusted(filters), people)
    visits = find_visits(records, archive.coverage.deployments, 0)
    return {each.what.species for each in visits if is_a_species(each.what)}


def _detections(
    archive: Archive, filters: Filters, unsure: Container[int], people: Container[str]
) -> tuple[list[Visit], set[Doubt]]:
    """The best guess at the visits that pass the filters, and all that may hide one.

    The `unsure` events may show any species, which matters where they fall in no one cell.
    """
    whole, trusted = replace(filters.cleared(), guesses=True), _trusted(filters)
    records = _guessed(archive, whole, people)
    kept = records if trusted == whole else _guessed(archive, trusted, people)
    places, deployments = archive.undated(), archive.coverage.deployments

    def doubts_of(record: ImageRecord, species: str | None) -> list[Doubt]:
        if record.dated:
            return [Doubt(record.deployment, record.taken.date(), record.taken.date(), species)]
        found = places.get(record.image) or [Doubt(record.deployment)]
        return [each._replace(species=species) for each in found]

    doubts = archive.coverage.doubts()
    for record in unresolved(records, {each.image for each in kept}):
        doubts.update(doubts_of(record, None))
    visits = find_visits(kept, deployments, 0)
    for visit in (each for each in visits if is_a_species(each.what)):
        for record in visit.records:
            if not record.dated or deployments[record.deployment].is_unassigned:
                species = None if record.event in unsure else visit.what.species
                doubts.update(doubts_of(record, species))
    return visits, doubts


def _add(cells: Cells, species: str, more: Iterable[Cell]) -> None:
    for site, number in more:
        cells[site, species].add(number)
