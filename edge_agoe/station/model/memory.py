"""The replay memory: the bounded, class-balanced part of the labels that is learned from.

It is a function of the current labels and holds no state, so a correction or an undo reaches it
at once. Labels outside it are kept, exported, and come back when there is room.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edge_agoe.formats.kinds import ANIMAL, EMPTY, PEOPLE, VEHICLE
from edge_agoe.online.ridge import Integers
from edge_agoe.online.sketch import Sketch
from edge_agoe.station.state import Station
from edge_agoe.station.store.labels import Example


def replay_memory(station: Station) -> list[Example]:
    examples = [each for each in station.store.labels.examples() if not each.evicted]
    return memory_of(examples, station.settings.memory_size)


def memory_of(examples: Sequence[Example], capacity: int) -> list[Example]:
    """A detector's "animal" teaches only until a species is named, as it would compete with it."""
    if {each.species for each in examples} - {ANIMAL, EMPTY, VEHICLE, *PEOPLE}:
        examples = [each for each in examples if not (each.machine and each.species == ANIMAL)]
    return select(examples, capacity)


def select(examples: Sequence[Example], capacity: int) -> list[Example]:
    """Each species has an equal share, and what a rare one leaves goes to the others.

    Half of a share is the newest labels, so that each new one counts at once. The rest is drawn by
    content hash, a stable uniform sample that remembers other seasons.
    """
    by_species = defaultdict(list)
    for example in examples:
        by_species[example.species].append(example)
    chosen: list[Example] = []
    for done, group in enumerate(sorted(by_species.values(), key=len)):
        share = min(len(group), (capacity - len(chosen)) // (len(by_species) - done))
        older = len(group) - (share + 1) // 2
        chosen += group[older:]
        chosen += sorted(group[:older], key=lambda example: example.sha256)[: share // 2]
    return sorted(chosen, key=lambda example: example.label)


def classes(examples: Sequence[Example], fleet: Sketch | None = None) -> tuple[list[str], Integers]:
    """The species in name order, the fleet's among them, and each example's place there."""
    species = sorted({each.species for each in examples}.union(fleet.counts if fleet else ()))
    places = {name: place for place, name in enumerate(species)}
    return species, np.array([places[example.species] for example in examples], dtype=np.int64)
