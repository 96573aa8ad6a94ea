"""What a station's cards covered: each deployment's effort, and all that it lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from shlex import quote

from edge_agoe.records.deployment import Contents, Deployment
from edge_agoe.records.effort import Doubt, Effort, in_days
from edge_agoe.records.filters import Filters


@dataclass(frozen=True)
class Coverage:
    deployments: Mapping[int, Deployment]
    contents: Mapping[int, Contents]
    days: Mapping[int, Sequence[Sequence[date]]]  # with a picture, for each of a deployment's cards
    failures: Mapping[int, Sequence[Doubt]]  # where each file that could not be read may be from
    as_of: datetime

    def efforts(
        self, chosen: Iterable[Deployment], since: date | None = None, until: date | None = None
    ) -> list[Effort]:
        unread = defaultdict(list)
        for doubt in self.doubts():
            unread[doubt.deployment].append(doubt)
        return [
            Effort.of(
                d, self.contents[d.id], self.days[d.id], since, until, unread[d.id], self.as_of
            )
            for d in chosen
        ]

    def doubts(self) -> set[Doubt]:
        return {doubt for places in self.failures.values() for doubt in places}

    def check(self, filters: Filters, *, for_rates: bool = True) -> tuple[list[Effort], list[str]]:
        """The effort of the chosen deployments and days, and a sentence for each thing it lacks.

        No other filter changes effort. Missing dates and unreadable files matter only `for_rates`.
        """
        known = self.deployments.values()
        chosen = [d for d in known if d.id in filters.deployments or not filters.deployments]
        assigned = (each for each in chosen if not each.is_unassigned)
        efforts = self.efforts(assigned, filters.since, filters.until)
        findings = [text for each in efforts for text in _findings(each, for_rates)]
        if cards := [each.name for each in known if each.is_unassigned]:
            findings.append(
                f"{len(cards)} card(s) have no deployment, such as {cards[0]}. Their images are in "
                "no rate, history or Camtrap DP. See `edge-agoe status`."
            )
        findings += _failures(list(self.failures.values()), chosen) if for_rates else ()
        return efforts, findings


def _findings(effort: Effort, for_rates: bool) -> Iterator[str]:
    deployment, name = effort.deployment, effort.deployment.name
    if for_rates and effort.trap_nights is None:
        lacks = [bound for bound in ("start", "end") if not getattr(deployment, bound)]
        flags = " ".join(f"--{bound} DATE" for bound in lacks)
        yield (
            f"Deployment {name} has no {' or '.join(lacks)}, so it has no trap-nights and is in no "
            f"rate or history. Run: edge-agoe deployments edit {flags} -- {quote(name)}"
        )
    for first, last in map(in_days, effort.unobserved):
        cause = (
            f"Deployment {name} has no picture dated {first} to {last}. Its camera had stopped, "
            "or a card is still unread."
            if effort.contents.images
            else f"No card of {name} has been read, for {first} to {last}."
        )
        yield (
            f"{cause} Those nights are not counted. If the camera did run and nothing came, run: "
            f"edge-agoe deployments edit --ran-until {last} -- {quote(name)}"
        )
    if outside := effort.contents.outside_dates:
        yield (
            f"Deployment {name} has {outside} image(s) outside its dates, which are in no rate or "
            "history. Correct the dates, or the clock with `edge-agoe camera shift`."
        )


def _failures(failed: Sequence[Sequence[Doubt]], chosen: Sequence[Deployment]) -> Iterator[str]:
    counts = Counter(id_ for places in failed for id_ in {each.deployment for each in places})
    for each in (each for each in chosen if counts[each.id]):
        yield (
            f"Deployment {each.name} has {counts[each.id]} file(s) that could not be read. A "
            "history has no 0 at their times. `edge-agoe export` gives the causes."
        )
    if unplaced := sum(not places for places in failed):
        yield f"{unplaced} file(s) could not be read, and nothing shows whose camera took them."
