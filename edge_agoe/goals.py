"""What a ranger's answers are for: which event each goal asks about, and how far it has to go.

Any answer teaches the heads, may close a cell, and joins the random sample once the draws reach it.
"""

from dataclasses import dataclass
from typing import Literal

from edge_agoe.formats.histories import Occasions
from edge_agoe.labelling.queue import SHORTLIST, LabelQueue, Query
from edge_agoe.predict.settle import Settler
from edge_agoe.store import Store
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.records import read_coverage
from edge_agoe.tables.history import Detections
from edge_agoe.tables.rates import Counts

INDEPENDENCE_MINUTES = 30


@dataclass(frozen=True)
class Goal:
    """The last three say which history is to be confirmed."""

    kind: Literal["teach", "confirm", "rates"] = "teach"
    species: str = ""
    occasion_days: int = 7
    from_site: bool = False

    def next(self, store: Store, settler: Settler, queue: LabelQueue) -> Query | None:
        if self.kind == "teach":
            return queue.next()
        if self.kind == "rates":
            counts = Counts(store.summaries.select(), store.deployments.all(), INDEPENDENCE_MINUTES)
            return queue.first_of(counts.deciding(), "before") or queue.draw()
        events, occasions = {e.event: e for e in store.summaries.select()}, self.occasions(store)

        def questions() -> list[int]:
            found = Detections(list(events.values()), occasions, self.species)
            return [event for event, _ in found.questions() if not queue.has_passed(event)]

        # The stored chances may be older than the last answer.
        if shortlist := questions()[:SHORTLIST]:
            settler.settle([image for each in shortlist for image in store.queue.frames(each)])
            events |= {e.event: e for e in store.summaries.select(Selection(events=shortlist))}
        return queue.first_of((each for each in questions() if each in shortlist), "cell")

    def progress(self, store: Store) -> str:
        events = store.summaries.select()
        if self.kind == "confirm":
            return str(Detections(events, self.occasions(store), self.species).progress())
        if self.kind == "teach":
            shown = [e for e in events if not e.checked and sum(e.chances.values()) >= 0.5]
            named = sum(bool(each.named) for each in shown)
            return f"The station is sure of {named} of the {len(shown)} unchecked sightings."
        top = Counts(events, store.deployments.all(), INDEPENDENCE_MINUTES).commonest()
        if not top or top.events is None:
            return "The rates have no random sample yet."
        return (
            f"{top.sample} of {len(events)} events are in the sample. The commonest species, "
            f"{top.species}, has {top.low:.0f} to {top.high:.0f} independent events. About "
            f"{top.answers_to_halve} more answers would halve that range."
        )

    def occasions(self, store: Store) -> Occasions:
        efforts, _ = read_coverage(store).check(EVERYTHING)
        return Occasions(efforts, self.occasion_days, from_site=self.from_site)


TEACH = Goal()
