"""What the tables are made from: one station's archive, or a whole fleet's."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.effort import Doubt, Effort
from edge_agoe.records.filters import Filters
from edge_agoe.records.images import ImageRecord, Project
from edge_agoe.records.summaries import EventSummary
from edge_agoe.tables.coverage import Coverage

log = logging.getLogger(__name__)

_LOGGED = 30


class Archive(Protocol):
    """What one station has recorded, in order of time. The filter of species is not for it."""

    name: str  # empty at the station itself
    coverage: Coverage

    def records(self, filters: Filters) -> list[ImageRecord]: ...

    def summaries(self, filters: Filters) -> list[EventSummary]: ...

    def undated(self) -> Mapping[int, Sequence[Doubt]]:
        """Where each image with no capture time may be from."""


@dataclass(frozen=True)
class Study:
    """No two archives share a site, or the number of a deployment, an event or an image."""

    archives: Sequence[Archive]
    scientific_names: Mapping[str, str]
    not_species: Collection[str]
    people: frozenset[str]
    project: Project

    def deployments(self) -> dict[int, Deployment]:
        return {n: d for each in self.archives for n, d in each.coverage.deployments.items()}

    def check(self, filters: Filters, *, for_rates: bool = True) -> tuple[list[Effort], list[str]]:
        """As `Coverage.check`. The findings are logged."""
        efforts, findings = list[Effort](), list[str]()
        for each in self.archives:
            own, lacks = each.coverage.check(filters, for_rates=for_rates)
            efforts += own
            findings += (f"At station {each.name}: " * bool(each.name) + text for text in lacks)
        for text in findings[:_LOGGED]:
            log.warning("%s", text)
        if findings[_LOGGED:]:
            log.warning("The report lists %d more of these.", len(findings) - _LOGGED)
        return efforts, findings


def refuse_groups(not_species: Collection[str], names: Collection[str]) -> None:
    """A group's table would lack the events that have a species."""
    for name in sorted(set(names).intersection(not_species)):
        raise Refusal(f"Rates and histories are of species, and {name} is not one. Choose one.")
