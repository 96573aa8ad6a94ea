"""Which images an export or a page is about, as SQL over `images` and `predictions`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date

from edge_agoe.records.filters import Filters
from edge_agoe.store.database import AMONG
from edge_agoe.store.taxa import is_taxon, lies_within

_LABELS = "from labels where image = images.id and current"
BY_RANGER = f"exists (select 1 {_LABELS} and not machine)"
# Of a row of `labels`. A ranger who uses such a name means it as a class.
COARSE = "(machine and labels.species in coarse_names)"


@dataclass(frozen=True)
class Hidden:
    """The species that are people, and the events in which one was seen."""

    species: Collection[str]
    events: Collection[int]


@dataclass(frozen=True)
class Selection(Filters):
    max_confidence: float | None = None
    events: Collection[int] = ()
    images: Collection[int] = ()
    hidden: Hidden | None = None
    with_copy: bool = False
    through: int | None = None  # the last image. Later ones came after the output was asked for.

    def of_effort(self) -> "Selection":
        """With no filter on what an image shows."""
        unfiltered = replace(self, species=(), by_ranger=None, hidden=None)
        return replace(unfiltered, min_confidence=None, max_confidence=None)

    def answer(self, table: str) -> str:
        """SQL for the species that a row of `predictions` or `observations` gives."""
        return f"{table}.species" if self.guesses else f"coalesce({table}.rollup, {table}.species)"

    def refinements(self) -> str:
        """SQL for each of an image's coarse machine labels, with each named species within it.

        If there is any, the image's answer is its prediction.
        """
        finer = "coalesce(seen.species, predictions.species)"
        return f"""
            select vague.species as coarser, {finer} as finer
            from labels as vague left join observations as seen using (image)
            where vague.image = images.id and vague.current and vague.machine
            and ({self.guesses:d} or iif(seen.id, seen.rollup, predictions.rollup) is null)
            and {lies_within(finer, "vague.species")}
            and not exists (select 1 {_LABELS} and {is_taxon("labels.species")} and not {COARSE})
        """

    def where(self) -> tuple[str, list[object]]:
        """A condition, and its parameters."""
        tests: list[tuple[str, list[object]]] = []
        among = {"images.id": self.images, "event": self.events, "+deployment": self.deployments}
        tests += [(f"{column} {AMONG}", [ids]) for column, ids in among.items() if ids]
        is_predicted = f"(not exists (select 1 {_LABELS}) or exists ({self.refinements()}))"
        confidence = f"""iif(
            {is_predicted}, coalesce(predictions.confidence, 0),
            (select min(coalesce(labels.confidence, 1)) {_LABELS})
        )"""
        bounds = {
            "+images.id <= ?": self.through,
            "evicted = ?": False if self.with_copy else None,
            "moment >= ?": self.since and _seconds(self.since),
            "moment < ?": self.until and _seconds(self.until) + 86400,
            f"{BY_RANGER} = ?": self.by_ranger,
            f"{confidence} >= ?": self.min_confidence,
            f"{confidence} <= ?": self.max_confidence,
        }
        tests += [(sql, [bound]) for sql, bound in bounds.items() if bound is not None]
        if self.species:
            sql = f"""
                exists (
                    select 1 {_LABELS} and +labels.species {AMONG}
                    and labels.species not in (select coarser from ({self.refinements()}))
                ) or {is_predicted} and ({self.answer("predictions")} {AMONG} or exists (
                    select 1 from observations
                    where image = images.id and +{self.answer("observations")} {AMONG}
                ))
            """
            tests.append((sql, [self.species] * 3))
        if self.hidden:
            # Beside a person, a frame shows only once a ranger has said that it has none.
            sql = f"""
                event not {AMONG}
                or {BY_RANGER} and not exists (select 1 {_LABELS} and labels.species {AMONG})
            """
            tests.append((sql, [self.hidden.events, self.hidden.species]))
        return _all_of(tests)

    def shortlist(self) -> tuple[str, list[object]]:
        """A condition that indexes can answer, and that holds for all the selected guesses."""
        tests: list[tuple[str, list[object]]] = []
        if self.species:
            tests.append((f"species {AMONG}", [self.species]))
        for bound, sign in ((self.min_confidence, ">="), (self.max_confidence, "<=")):
            if bound is not None:
                tests.append((f"coalesce(confidence, 0) {sign} ?", [bound]))
        if not tests and not self.by_ranger:
            return "true", []
        condition, parameters = _all_of(tests)
        images = ["select image from labels where current"]
        if self.by_ranger:
            parameters = []
        else:
            images.append(f"select image from predictions where {condition}")
        if self.species and not self.by_ranger:
            images.append(f"select image from observations where species {AMONG}")
            parameters.append(self.species)
        return f"images.id in ({' union all '.join(images)})", parameters


EVERYTHING = Selection()


def _all_of(tests: list[tuple[str, list[object]]]) -> tuple[str, list[object]]:
    condition = " and ".join(f"({sql})" for sql, _ in tests) or "true"
    return condition, [parameter for _, parameters in tests for parameter in parameters]


def _seconds(day: date) -> int:
    return (day - date(1970, 1, 1)).days * 86400
