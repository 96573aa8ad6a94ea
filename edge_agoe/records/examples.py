"""Labelled examples, and the choice of a bounded, class-balanced set of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    """A current label that can be learned from: its image's only one, or one with a box."""

    label: int  # its id, which rises in the order of labelling
    image: int
    sha256: str
    event: int
    species: str
    fresh: bool  # no round has used this label
    moment: float = 0.0
    dated: bool = False
    machine: bool = False
    evicted: bool = False
    deployment: int = 0


def balanced_sample(examples: Sequence[Example], capacity: int) -> list[Example]:
    """Each species has an equal share, and what a rare one leaves goes to the others.

    Half of a share is the newest labels, so that each new one counts at once. The rest is drawn by
    content hash, a stable sample that remembers other seasons, and from each deployment in turn, so
    that a busy site crowds out no other. A machine's labels get only the room that rangers' leave.
    """
    by_species = defaultdict(list)
    for example in sorted(examples, key=lambda example: not example.machine):
        by_species[example.species].append(example)
    chosen: list[Example] = []
    for done, group in enumerate(sorted(by_species.values(), key=len)):
        share = min(len(group), (capacity - len(chosen)) // (len(by_species) - done))
        older = len(group) - (share + 1) // 2
        chosen += group[older:]
        chosen += _in_turn(group[:older])[: share // 2]
    return sorted(chosen, key=lambda example: example.label)


def _in_turn(examples: Sequence[Example]) -> list[Example]:
    drawn, turns = Counter[tuple[bool, int]](), {}
    for each in (by_hash := sorted(examples, key=lambda example: example.sha256)):
        drawn[each.machine, each.deployment] += 1
        turns[each.label] = each.machine, drawn[each.machine, each.deployment]
    return sorted(by_hash, key=lambda example: turns[example.label])
