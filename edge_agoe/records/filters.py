"""Which images a table is about."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from typing import TypeVar

Same = TypeVar("Same", bound="Filters")


@dataclass(frozen=True)
class Filters:
    """An image's species are those of `ImageRecord.best`. A ranger's confidence is 1."""

    species: Collection[str] = ()
    deployments: Collection[int] = ()
    since: date | None = None
    until: date | None = None
    min_confidence: float | None = None
    by_ranger: bool | None = None
    guesses: bool = False  # each prediction is its best guess, however unsure

    def cleared(self: Same) -> Same:
        """With only what a subclass adds."""
        return replace(self, **vars(Filters()))
