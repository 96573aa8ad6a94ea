"""The tables for an occupancy model: a species' history, in two states or three."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from edge_agoe.formats import histories
from edge_agoe.formats.cells import Sheet
from edge_agoe.formats.histories import Cells, Occasions
from edge_agoe.records.visits import is_a_species
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.history import Cell, Detections
from edge_agoe.survey.records import read_detections

log = logging.getLogger(__name__)


def history_table(
    store: Store, selection: Selection, occasions: Occasions, *, three_states: bool
) -> Sheet:
    """With three states, a best guess is 1 and a ranger's label 2, as for `unmarked::occuFP`."""
    events = store.summaries.select(Selection(through=selection.through))
    takes_guesses = three_states or selection.guesses
    unsure = {each.event for each in events if not (takes_guesses or each.checked or each.named)}
    visits, doubts = read_detections(store, selection, unsure)
    unassigned = {id_ for id_, each in store.deployments.all().items() if each.is_unassigned}
    guessed, doubted = occasions.seen(visits), occasions.in_doubt(doubts, unassigned)
    names = [*selection.species] or sorted({v.what.species for v in visits if is_a_species(v.what)})
    confirmed: Cells = defaultdict(set)
    sure: Cells = defaultdict(set)
    for name in names:
        found = Detections(events, occasions, name)
        _add(confirmed, name, found.confirmed)
        _add(sure, name, found.confirmed | found.sure)
        if not takes_guesses and (cells := found.open()):
            _add(doubted, name, cells)
            log.warning(
                "%s: %s `edge-agoe label --confirm` asks about them.", name, found.progress()
            )
    levels = [guessed, confirmed][: 1 + three_states]
    if not takes_guesses:
        for key, numbers in guessed.items():
            doubted[key] |= numbers
        levels = [defaultdict(set, {key: sure[key] & guessed[key] for key in guessed})]
    return histories.table(occasions, names, levels, doubted, one=len(selection.species) == 1)


def _add(cells: Cells, species: str, more: Iterable[Cell]) -> None:
    for site, number in more:
        cells[site, species].add(number)
