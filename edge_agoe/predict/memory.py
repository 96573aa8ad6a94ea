"""The replay memory: the bounded, class-balanced part of the labels that is learned from.

It is a function of the current labels and holds no state, so a correction or an undo reaches it
at once. Labels outside it are kept, exported, and come back when there is room.
"""

from collections.abc import Sequence

from edge_agoe.records.examples import Example, balanced_sample
from edge_agoe.records.kinds import ANIMAL, EMPTY, PEOPLE, VEHICLE
from edge_agoe.store import Store


def replay_memory(store: Store, capacity: int) -> list[Example]:
    return memory_of(store.labels.examples(with_copy=True), capacity)


def memory_of(examples: Sequence[Example], capacity: int) -> list[Example]:
    """A detector's "animal" is learned only until a species is named, as the two would compete."""
    if {each.species for each in examples} - {ANIMAL, EMPTY, VEHICLE, *PEOPLE}:
        examples = [each for each in examples if not (each.machine and each.species == ANIMAL)]
    return balanced_sample(examples, capacity)
