"""What the survey covered: each deployment's effort, and the check that comes before a table."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from shlex import quote

from edge_agoe.records.deployment import Deployment
from edge_agoe.records.effort import Effort, in_days
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.survey.neighbours import Placed, place_timeless_files

log = logging.getLogger(__name__)

_LOGGED = 30


def read_efforts(
    store: Store,
    deployments: Iterable[Deployment],
    failed: Placed,
    since: date | None = None,
    until: date | None = None,
) -> list[Effort]:
    unread = defaultdict(list)
    for doubt in {doubt for _, places in failed for doubt in places}:
        unread[doubt.deployment].append(doubt)
    contents, days = store.deployments.contents, store.cards.days
    return [Effort.of(d, contents(d), days(d.id), since, until, unread[d.id]) for d in deployments]


def check_coverage(
    store: Store, selection: Selection, *, for_rates: bool = True
) -> tuple[list[Effort], list[str]]:
    """The effort of the chosen deployments and days, and all that it lacks, which is logged.

    No other filter changes effort. Missing dates and unreadable files matter only `for_rates`.
    """
    known = store.deployments.all().values()
    chosen = [d for d in known if d.id in selection.deployments or not selection.deployments]
    assigned, failed = (d for d in chosen if not d.is_unassigned), place_timeless_files(store)
    efforts = read_efforts(store, assigned, failed, selection.since, selection.until)
    findings = [text for each in efforts for text in _findings(each, for_rates)]
    if cards := [each.name for each in known if each.is_unassigned]:
        findings.append(
            f"{len(cards)} card(s) have no deployment, such as {cards[0]}. Their images are in no "
            "rate, history or Camtrap DP. See `edge-agoe status`."
        )
    findings += _failures(failed, chosen) if for_rates else ()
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


def _failures(failed: Placed, chosen: Sequence[Deployment]) -> Iterator[str]:
    counts = Counter(id_ for _, places in failed for id_ in {each.deployment for each in places})
    for each in (each for each in chosen if counts[each.id]):
        yield (
            f"Deployment {each.name} has {counts[each.id]} file(s) that could not be read. A "
            "history has no 0 at their times. `edge-agoe export` gives the causes."
        )
    if unplaced := sum(not places for _, places in failed):
        yield f"{unplaced} file(s) could not be read, and nothing shows whose camera took them."
