"""From the filters that a user gives to a selection of images."""

from collections.abc import Sequence

from edge_agoe.errors import Refusal
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.records.species import near_name, require_species
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.study import refuse_groups


def choose(store: Store, asked: Asked) -> Selection:
    species = _known_species(store, asked.species)
    return Selection(**vars(asked.filters(species, store.deployments.all())))


def one_species(store: Store, text: str) -> str:
    name, *others = _known_species(store, [text])
    if others:
        raise Refusal(f"A history is confirmed for one species, and {text[:60]!r} is several.")
    refuse_groups(store.metadata.not_species(), [name])
    return name


def _known_species(store: Store, given: Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name for text in given for name in sorted(require_species(text))))
    listed = ANIMAL, *store.metadata.species_list(), *store.metadata.all_taxa()
    known = {*listed, *(store.records.species() if names else ())}
    for name in (name for name in names if name not in known):
        hint = f"Did you mean {near}?" if (near := near_name(name, known)) else "See `status`."
        raise Refusal(f"No image is labelled or predicted as {name}. {hint}")
    return names
