"""Which deployment a card's folder, serial number and dates point to."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import PurePosixPath

from edge_agoe.predict.originals import still_holds
from edge_agoe.records.deployment import Card, Deployment
from edge_agoe.records.names import as_text, camera_parts, folded_parts, heading_key
from edge_agoe.store import Store

# A camera is switched on in the truck, and its last frame is of the ranger who fetches it.
SET_UP_MARGIN = timedelta(days=1)
_NO_FIT = 0, 0, 0

# A frame's time if it is from that deployment, whose camera's clock may be corrected.
When = Callable[[Deployment], datetime | None]


class Evidence:
    """It reads the deployments once, and holds until they change."""

    def __init__(self, store: Store, deployments: Mapping[int, Deployment]) -> None:
        self._store = store
        assigned = (each for each in deployments.values() if not each.is_unassigned)
        self._known = [d for d in assigned if d.named or d.start or d.end or d.folder]
        self._clues: dict[Card, tuple[list[Deployment], list[Deployment]]] = {}
        self._serials: dict[int, set[str]] | None = None

    def choose(self, card: Card, own: Deployment | None, when: When) -> Deployment | None:
        """`own` has the card's frame before this one. None leaves the frame's place open."""
        if own and own.named and own.covers(when(own)):
            return own
        if own and (sibling := self.sibling(own, when)):
            return sibling
        by_serial, by_folder = self._clues_to(card)
        for margin in (timedelta(), SET_UP_MARGIN):
            serial, folder = (self._covering(each, when, margin) for each in (by_serial, by_folder))
            both = [each for each in serial if each in folder]
            if chosen := _only(both if serial and folder else serial + folder, when):
                return chosen
        if own and not own.is_unassigned and own.covers(when(own), SET_UP_MARGIN):
            return own
        return None if by_serial or by_folder else self._by_date(card, when)

    def sibling(self, own: Deployment, when: When) -> Deployment | None:
        """Where the same camera stood at that time, if that is known."""
        if when(own) is None:
            return None
        if own.start and not own.is_unassigned and own.covers(when(own)):
            return own
        family = (each for each in self._known if (each.start or each.end) and _is_kin(each, own))
        return _only([each for each in family if each.covers(when(each))], when)

    def _covering(
        self, deployments: Sequence[Deployment], when: When, margin: timedelta
    ) -> list[Deployment]:
        """Or else those of the same cameras, as a card may have stayed in through a move."""
        cameras = {each.camera for each in deployments}
        for group in (deployments, [each for each in self._known if each.camera in cameras]):
            if covering := [each for each in group if each.covers(when(each), margin)]:
                return covering
        return []

    def _by_date(self, card: Card, when: When) -> Deployment | None:
        """Only for the first card of a deployment that had the field to itself."""
        fits = [each for each in self._known if when(each) and each.covers(when(each))]
        if len(fits) != 1 or not ((only := fits[0]).start and only.end and only.named):
            return None
        has_better_clue = only.folder or (card.serial and (only.camera_name or only.serial))
        if has_better_clue or sum(map(only.overlaps, self._known)) > 1:
            return None
        return None if self._store.deployments.has_images(only.id) else only

    def _clues_to(self, card: Card) -> tuple[list[Deployment], list[Deployment]]:
        """Those that its serial number points to, and those that its folder fits best."""
        if card not in self._clues:
            serial = heading_key(card.serial)
            serials = self._serials_by_camera() if serial else {}
            known = self._known if serial else []
            by_serial = [d for d in known if serial in serials[d.camera] | d.name_keys]
            possible = [d for d in self._known if d in by_serial or not serials.get(d.camera)]
            fits = [(_folder_fit(each, card), each) for each in possible]
            best = max((fit for fit, _ in fits), default=_NO_FIT)
            self._clues[card] = by_serial, [d for fit, d in fits if _NO_FIT < fit == best]
        return self._clues[card]

    def _serials_by_camera(self) -> Mapping[int, set[str]]:
        if self._serials is None:
            self._serials, seen = defaultdict(set), self._store.cards.serials()
            for each in self._known:
                serials = filter(None, [each.serial, *seen[each.id]])
                self._serials[each.camera].update(map(heading_key, serials))
        return self._serials


def is_present(store: Store, card: Card) -> bool:
    """Whether its files are still in its folder. A few at its ends stand for them all."""
    images = (store.images.frames_with(image)[0] for image in store.cards.ends(card.id))
    return any(
        as_text(file.path).startswith(card.folder) and still_holds(store, file)
        for image in images
        for file in store.files.of(image)
    )


def clashes(store: Store, card: Card, deployment: Deployment, span: tuple[float, float]) -> bool:
    """Two cards cannot have been in one camera at once, so one of them is another camera's.

    A camera's own folder may have its files in several, and a serial number from a user is unique.
    """
    if card.serial and heading_key(card.serial) in deployment.camera_keys:
        return False
    is_own_folder = not card.serial or _folder_fit(deployment, card) > _NO_FIT
    others = store.cards.during(deployment.id, *span)
    return any(
        each.id != card.id and (each.folder == card.folder or not is_own_folder) for each in others
    )


def _folder_fit(deployment: Deployment, card: Card) -> tuple[int, int, int]:
    """How deep and how long its own folder matches, and how many of its names the folders have."""
    parts = folded_parts(card.folder)
    inside = set(map(heading_key, parts[len(PurePosixPath(card.root).parts) - 2 :])) - {""}
    names = (deployment.name, deployment.camera_name, deployment.site) if deployment.named else ()
    named = sum(heading_key(name) in inside for name in names if name)
    for wanted in _spellings(deployment.folder) if deployment.folder else ():
        for end in range(len(parts), len(wanted) - 1, -1):
            if parts[end - len(wanted) : end] == wanted:
                return end, len(wanted), named
    return 0, 0, named


def _spellings(folder: str) -> Iterable[list[str]]:
    """The start of another computer's path means nothing here."""
    parts = camera_parts(folder)
    top = re.match(r"/[^/]+", folder)
    is_foreign = not os.path.isdir(top[0]) if top else re.match(r"[a-zA-Z]:|\\\\|~", folder)
    return (parts[start:] for start in range(len(parts) if is_foreign else 1))


def _is_kin(one: Deployment, other: Deployment) -> bool:
    """Where a sheet names no cameras, a folder that goes on from one to the next stands for one."""
    by_folder = one.folder and one.folder == other.folder and not one.overlaps(other)
    return one.camera == other.camera or bool(by_folder and not one.camera_name)


def _only(fits: Sequence[Deployment], when: When) -> Deployment | None:
    """On the day that one ends and the next starts, a new card is the next one's."""
    if len(fits) == 2 and when(fits[0]) and _is_kin(*fits) and not fits[0].overlaps(fits[1]):
        return max(fits, key=lambda each: each.start or "")
    return fits[0] if len(fits) == 1 else None
