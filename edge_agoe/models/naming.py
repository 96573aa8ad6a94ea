"""Naming a species only on evidence, and otherwise its genus, its family or `animal`."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from edge_agoe.models.bursts import is_detected, showing, unified
from edge_agoe.records.kinds import ANIMAL, EMPTY, VEHICLE
from edge_agoe.records.prediction import Chances, Prediction, is_novel
from edge_agoe.records.species import UNKNOWN, Taxonomy

ERROR = 0.05
LEAST_CHANCE = 2 / 3  # whatever luck the labels have had
LEAST_EVENTS = 2  # of a species, that would have been named rightly


class Check(NamedTuple):
    """The guess for a labelled burst, by heads that were fitted without it."""

    chance: float
    species: str
    is_right: bool


@dataclass(frozen=True)
class Naming:
    """These species are named, from that chance up."""

    taxonomy: Taxonomy
    threshold: float = math.inf
    species: frozenset[str] = frozenset()

    @classmethod
    def fit(cls, checks: Iterable[Check], taxonomy: Taxonomy) -> "Naming":
        """The lowest threshold above which one check in twenty is wrong, with one more counted.

        That one is what makes it hold for new events, as in conformal risk control.
        """
        surest = sorted((each for each in checks if each.chance >= LEAST_CHANCE), reverse=True)
        wrong = passed = 0
        for count, each in enumerate(surest, 1):
            wrong += not each.is_right
            passed = count if wrong + 1 <= ERROR * count else passed
        right = Counter(each.species for each in surest[:passed] if each.is_right)
        proven = frozenset(name for name, count in right.items() if count >= LEAST_EVENTS)
        return cls(taxonomy, surest[passed - 1].chance if passed else math.inf, proven)

    def answer(
        self, frames: Sequence[Prediction], is_night: Callable[[], bool]
    ) -> list[Prediction]:
        """From a burst's frames, each with its own guess."""
        kinds, novel, shown = self.taxonomy.people | {VEHICLE}, is_novel(frames), showing(frames)
        answers = unified(frames, self.taxonomy.people)

        @cache
        def rollup(species: str) -> str | None:
            if species in (ANIMAL, EMPTY, UNKNOWN):
                return None
            if species in kinds and is_detected(species, shown, at_night=is_night()):
                return None
            is_typical = 2 * sum(species in each.unlike for each in shown) < len(shown)
            return ANIMAL if novel else self._rollup(species, answers[0].chances, is_typical)

        # What is taken for a person or a vehicle without evidence may be any animal.
        chances = dict(answers[0].chances)
        for name in kinds.intersection(each.species for each in answers):
            if rollup(name):
                chances[ANIMAL] = chances.get(name, 0)
        return [
            replace(
                each,
                chances=chances,
                rollup=rollup(each.species),
                observations=tuple(replace(o, rollup=rollup(o.species)) for o in each.observations),
            )
            for each in answers
        ]

    def _rollup(self, species: str, chances: Chances, is_typical: bool) -> str | None:
        groups = self.taxonomy.groups
        if is_typical and species in self.species and chances.get(species, 0) >= self.threshold:
            return None
        for group in groups.get(species, ()):
            within = {name for name in chances if group in groups.get(name, ())}
            if within & self.species and sum(chances[name] for name in within) >= self.threshold:
                return group
        return ANIMAL
