"""Listing and editing deployments. Each call is one change, which can be undone."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats.camtrap_dp.deployment_table import is_rounding_of
from edge_agoe.formats.deployment_sheet import DeploymentRow
from edge_agoe.ingest.evidence import is_present
from edge_agoe.ingest.folders import image_files
from edge_agoe.records.deployment import Deployment, first_second, last_second, midpoint
from edge_agoe.records.names import as_text
from edge_agoe.store import Store
from edge_agoe.survey.descriptions import checked
from edge_agoe.survey.editing import Edit, editing
from edge_agoe.tables.lookup import deployment_named, find_deployment

log = logging.getLogger(__name__)

Changes = Mapping[str, Any]  # by Deployment's field


def import_rows(store: Store, rows: Sequence[DeploymentRow], path: Path) -> Edit:
    """A row with a known name updates that deployment. Its empty cells change nothing."""
    with editing(store, f"import {as_text(path.name)}") as edit:
        known = {each.name.casefold(): each for each in edit.deployments.values() if each.named}
        for row in rows:
            with prefixed(row.origin):
                changes = checked(row.fields)
                if row.is_failure:
                    _add_downtime(edit, changes)
                    continue
                before = known.get(changes["name"].casefold(), Deployment())
                if is_rounding_of(changes, before):  # from the station's own Camtrap DP
                    del changes["latitude"], changes["longitude"]
                    del changes["details"]["coordinateUncertainty"]
                changes["details"] = {**before.details, **changes.get("details", {})}
                edit.put(replace(before, **changes, state="listed", named=True))
        edit.match_images()
        # What no row accounts for may be one of them, and would count twice in the effort.
        for each in list(edit.deployments.values()):
            if each.state == "found" and not each.is_described:
                edit.put(replace(each, state="unassigned"))
    return edit


def _add_downtime(edit: Edit, given: Changes) -> None:
    """To the deployment that the row names, or else to its site's or camera's of that time."""
    keys = {key: given[key].casefold() for key in ("name", "site", "camera_name") if key in given}
    keys = {"name": keys["name"]} if "name" in keys else keys
    for span in given.get("downtime", ()):
        known = [
            each
            for each in edit.deployments.values()
            if all(str(getattr(each, key)).casefold() == text for key, text in keys.items())
            and ("name" in keys or each.overlaps(Deployment(start=span[0], end=span[1])))
        ]
        if not known:
            raise Refusal("no deployment fits this downtime. Import the deployments first.")
        for each in known:
            edit.put(replace(each, downtime=tuple(sorted({*each.downtime, span}))))


def add(store: Store, name: str, changes: Changes) -> Edit:
    with editing(store, f"add {as_text(name)}") as edit:
        edit.put(Deployment(named=True, **checked({**changes, "name": name})))
    return edit


def describe(store: Store, names: str | Sequence[str], changes: Changes) -> Edit:
    """An unassigned card becomes a deployment of its own."""
    if not changes:
        raise Refusal("Give something to set, such as --site or --start. See --help.")
    names = [names] if isinstance(names, str) else names
    with editing(store, as_text(f"edit {', '.join(names)}")) as edit:
        for each in [find_deployment(edit.deployments, name) for name in names]:
            edit.put(changed(each, changes))
    return edit


def changed(deployment: Deployment, changes: Changes) -> Deployment:
    state = "found" if deployment.is_unassigned else deployment.state
    named = deployment.named or "name" in changes
    return replace(deployment, **checked(changes), state=state, named=named, suggestion=None)


def split(store: Store, name: str, at: str, changes: Changes) -> Edit:
    """`changes` are to the later part, which may start after the whole has ended."""
    with editing(store, f"split {as_text(name)} at {at}") as edit:
        whole = find_deployment(edit.deployments, name)
        if whole.start and first_second(at) <= first_second(whole.start):
            raise Refusal(f"{whole.name!r} starts at {whole.start}. Give a later --at.")
        named = {"name": f"{whole.name} from {at}"} if whole.named else {}
        _start_anew(edit, whole, {**named, **changes, "start": at})
    return edit


def _start_anew(edit: Edit, earlier: Deployment, changes: Changes) -> None:
    """The camera goes on in a new deployment, with its images from that one's start on."""
    at = changes["start"]
    kept = replace(earlier, id=0, name="", named=False, empty_until=None)
    if changes.get("site", earlier.site) != earlier.site:
        kept = replace(kept, latitude=None, longitude=None, details={})
    has_ended = not earlier.covers(first_second(at)) and earlier.end
    kept = replace(kept, end=None if has_ended else kept.end)
    kept = replace(kept, downtime=tuple(span for span in kept.downtime if span[1] >= at[:10]))
    if earlier.is_unassigned and changes.keys() == {"start"}:
        later = edit.put(replace(kept, start=None, camera=0))
    else:
        later = edit.put(changed(kept, changes))
    if not earlier.is_unassigned:
        downtime = tuple(span for span in earlier.downtime if span[0] < at)
        edit.put(replace(earlier, end=earlier.end if has_ended else at, downtime=downtime))
    edit.move(_between(edit.store, earlier, first_second(at)), earlier.id, later.id)


def merge(store: Store, name: str, others: Sequence[str]) -> Edit:
    """The first takes the others' images and periods. A gap between them becomes downtime."""
    with editing(store, as_text(f"merge {', '.join(others)} into {name}")) as edit:
        target = find_deployment(edit.deployments, name)
        sources = [find_deployment(edit.deployments, each) for each in others]
        for source in {each.id: each for each in sources}.values():
            if source.id == target.id:
                raise Refusal(f"{target.name!r} cannot be merged into itself. Name another.")
            edit.move(_between(store, source), source.id, target.id)
            edit.inherit(source, edit.deployments[target.id])
            target = edit.put(_spanning(edit.deployments[target.id], source))
            edit.remove(source)
    return edit


def reassign(
    store: Store,
    name: str,
    to: str,
    span: tuple[str | None, str | None] = (None, None),
    card: int | None = None,
) -> Edit:
    with editing(store, as_text(f"reassign {name} to {to}")) as edit:
        source, target = (find_deployment(edit.deployments, each) for each in (name, to))
        since, until = span[0] and first_second(span[0]), span[1] and last_second(span[1])
        images = _between(store, source, since or None, until or None, card)
        if not images or source.id == target.id:
            raise Refusal(f"No image of {name!r} would move. See `edge-agoe deployments list`.")
        edit.move(images, source.id, target.id)
    return edit


def accept(store: Store, names: Sequence[str]) -> Edit:
    """The suggestions for these cards, or for all that have one."""
    with editing(store, "accept the suggestions") as edit:
        known = edit.deployments
        suggested = [d for d in known.values() if d.is_unassigned and d.suggestion in known]
        cards = [find_deployment(known, name) for name in names] or suggested
        if not cards or any(each not in suggested for each in cards):
            raise Refusal("There is no such suggestion. Use `edge-agoe deployments reassign`.")
        for each in cards:
            edit.move(_between(store, each), each.id, each.suggestion or 0)
    return edit


def remove(store: Store, name: str) -> Edit:
    """Its images become an unassigned card."""
    with editing(store, f"remove {as_text(name)}") as edit:
        deployment = find_deployment(edit.deployments, name)
        if card := store.deployments.contents(deployment).card:
            edit.put(Deployment(deployment.id, "unassigned", found_in=card.folder))
        else:
            edit.remove(deployment)
    return edit


def place_images(store: Store, names: Mapping[int, str]) -> int:
    """Images that no user has placed go to the deployments of these names. Returns how many."""
    deployments, moves = store.deployments.all(), defaultdict(list)
    named = {each.name: each.id for each in deployments.values() if each.named}
    for image, name in names.items():
        source = deployments.get(store.deployments.of_image(image))
        if name in named and source and not source.named:
            moves[source.id, named[name]].append(image)
    if moves:
        with editing(store, "place images as a file of labels has them") as edit:
            for (source_id, target_id), images in moves.items():
                edit.move(images, source_id, target_id)
    return sum(map(len, moves.values()))


def deployment_to_watch(store: Store, name: str, roots: Sequence[Path]) -> str:
    """For `watch --deployment`. It also takes a card that is in those folders and was read before.

    A name that is not known is a new deployment, unless the station has a list that lacks it.
    """
    with editing(store, f"watch --deployment {as_text(name)}") as edit:
        known = edit.deployments
        if deployment_named(known, name) or any(each.state == "listed" for each in known.values()):
            target = find_deployment(known, name)
        else:
            target = edit.put(Deployment(state="found", named=True, **checked({"name": name})))
        for source in [each for each in known.values() if not each.is_described]:
            for card in store.cards.in_deployment(source.id):
                is_here = any(Path(card.folder).is_relative_to(as_text(root)) for root in roots)
                if is_here and is_present(store, card):
                    edit.move(_between(store, source, card=card.id), source.id, target.id)
        if all(root.is_dir() and not any(image_files(root)) for root in roots):
            _note_empty_card(store, edit, edit.deployments[target.id])
    return target.name


def _note_empty_card(store: Store, edit: Edit, deployment: Deployment) -> None:
    """After a card with images, an empty one may as well mean that the camera had died."""
    if not store.deployments.has_images(deployment.id):
        today = str(date.today())
        is_clock_behind = today < (deployment.start or "")[:10]
        edit.put(replace(deployment, empty_until=deployment.end if is_clock_behind else today))
        log.warning(
            "There is no image here. Until one comes, %s counts as a camera that caught nothing. "
            "If its card was not in, run `edge-agoe deployments undo`.",
            deployment.name,
        )


def _between(
    store: Store,
    deployment: Deployment,
    since: datetime | None = None,
    until: datetime | None = None,
    card: int | None = None,
) -> list[int]:
    """Its images from then. An undated one is within no bound."""
    return [
        each.image
        for each in store.deployments.members(deployment.id)
        if card in (None, each.card)
        and (not since or (each.taken and each.taken >= since))
        and (not until or (each.taken and each.taken <= until))
    ]


def _spanning(one: Deployment, other: Deployment) -> Deployment:
    """A card that has no dates of its own leaves the other's as they are."""
    if not (other.start or other.end):
        return one
    first, second = sorted((one, other), key=lambda each: each.start or "")
    downtime = {*one.downtime, *other.downtime}
    if first.end and second.start and midpoint(first.end) < midpoint(second.start):
        downtime.add((midpoint(first.end).isoformat(), midpoint(second.start).isoformat()))
    ends = [each.end for each in (first, second) if each.end]
    end = max(ends, key=last_second) if second.end else None
    one = replace(one, ran_until=first.ran_until)
    one = replace(one, empty_until=first.empty_until and second.empty_until)
    return replace(one, start=first.start, end=end, downtime=tuple(sorted(downtime)))
