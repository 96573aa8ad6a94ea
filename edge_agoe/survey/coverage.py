"""What the survey covered: each deployment's effort, and the check that comes before a table."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from shlex import quote

from edge_agoe.records.deployment import Deployment
from edge_agoe.records.effort import Effort, in_days
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.neighbours import place_timeless_files

log = logging.getLogger(__name__)

_LOGGED = 30


def read_effort(
    store: Store, deployment: Deployment, since: date | None = None, until: date | None = None
) -> Effort:
    contents, cards = store.deployments.contents(deployment), store.cards.days(deployment.id)
    return Effort.of(deployment, contents, cards, since, until)


def check_coverage(
    store: Store, selection: Selection, *, for_rates: bool = True
) -> tuple[list[Effort], list[str]]:
    """The effort of the chosen deployments and days, and all that it lacks, which is logged.

    No other filter changes effort. Missing dates and unreadable files matter only `for_rates`.
    """
    known = store.deployments.all().values()
    chosen = [d for d in known if d.id in selection.deployments or not selection.deployments]
    days = selection.since, selection.until
    efforts = [read_effort(store, each, *days) for each in chosen if not each.is_unassigned]
    findings = [text for each in efforts for text in _findings(each, for_rates)]
    if cards := [each.name for each in known if each.is_unassigned]:
        findings.append(
            f"{len(cards)} card(s) have no deployment, such as {cards[0]}. Their images are in no "
            "rate, history or Camtrap DP. See `edge-agoe status`."
        )
    findings += _failures(store, chosen) if for_rates else ()
    for text in findings[:_LOGGED]:
        log.warning("%s", text)
    if findings[_LOGGED:]:
        log.warning("`edge-agoe report` lists %d more of these.", len(findings) - _LOGGED)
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


def _failures(store: Store, chosen: Sequence[Deployment]) -> Iterator[str]:
    failed = [places for file, places in place_timeless_files(store) if not file.card]
    counts = Counter(id_ for places in failed for id_ in {each.deployment for each in places})
    for each in (each for each in chosen if counts[each.id]):
        yield (
            f"Deployment {each.name} has {counts[each.id]} file(s) that could not be read. A "
            "history has no 0 at their times. `edge-agoe export` gives the causes."
        )
    if unplaced := failed.count([]):
        yield f"{unplaced} file(s) could not be read, and nothing shows whose camera took them."
