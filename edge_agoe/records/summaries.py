"""What is known of each event, and how likely the rest is. Histories and rates are made of this."""

from collections.abc import Mapping
from dataclasses import dataclass

from edge_agoe.records.prediction import Chances


@dataclass(frozen=True, slots=True)
class EventSummary:
    event: int
    deployment: int
    start: float
    end: float
    dated: bool
    stratum: int  # the events of one had the same chance of being drawn
    drawn: bool
    evicted: bool  # no ranger can be asked about it
    checked: bool  # a ranger has named something in it, or has called every frame empty
    confirmed: Mapping[str, tuple[float, float]]  # a ranger's species, from when to when
    chances: Chances  # by heads that were fitted without it
    named: Chances  # by the station, or by another model's label
