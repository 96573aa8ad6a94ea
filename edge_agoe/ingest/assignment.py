"""From a new frame to its card and its deployment, by the rules in docs/ranger/deployments.md."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from edge_agoe.ingest.evidence import Evidence, When, is_present
from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.ingest.scene_matching import SceneMatcher
from edge_agoe.records.deployment import Card, Deployment, as_moment
from edge_agoe.records.name_clues import camera_in_name
from edge_agoe.records.names import as_text, camera_folder
from edge_agoe.store import Store
from edge_agoe.store.images import Place
from edge_agoe.vision.decode import Frame

# A frame this near to the present, in any time zone, was sent by a camera and not carried in.
LIVE_SECONDS = 2 * 86400

_EARLIER_CARDS = 40  # at one folder, that a frame may belong to


class Assigner:
    """Call it inside the transaction that adds the frames, and `refresh` as that begins."""

    def __init__(self, store: Store, deployment: str | None = None) -> None:
        """`deployment` names the one that every frame is from."""
        self._store, self._gap, self._given = store, store.events.gap, deployment
        self._scenes = SceneMatcher(store)
        self._met: set[int] = set()  # the cards that this process has added to
        self._copied: dict[str, int] = {}  # the cards whose images have turned up in other folders
        self._present: dict[int, bool] = {}

    def refresh(self) -> None:
        self._deployments, self._clocks = self._store.deployments.all(), self._store.clocks.all()
        self._evidence = Evidence(self._store, self._deployments)
        self._listed = {key for each in self._deployments.values() for key in each.name_keys}
        self._present.clear()

    def note_copy(self, source: SourceFile, image: int) -> None:
        """A known image has come again."""
        if card := self._store.cards.of_image(image):
            self._copied[as_text(camera_folder(source.root, source.path))] = card
            self._present.pop(card, None)

    def place(self, source: SourceFile, frame: Frame, *, one_camera: bool = False) -> Place:
        """With `one_camera`, the watched folder's own folders are not cameras but species."""
        shown, root = frame.capture.taken, as_text(source.root)
        folder = source.root if one_camera else camera_folder(source.root, source.path)
        moment = as_moment(shown) if shown else source.modified
        body, capture = None if frame.rate else frame.capture.body, frame.capture
        named = (
            ""
            if capture.serial or one_camera
            else camera_in_name(as_text(source.path.name), self._listed)
        )
        body = named or body
        card = Card(0, root, as_text(folder), body, capture.model, named or capture.serial)
        earlier = self._store.cards.at(card.folder, body, _EARLIER_CARDS)

        def when(deployment: Deployment) -> datetime | None:
            return self._clocks[deployment.camera].corrected(shown)

        if same := self._card_among(earlier, source, frame, folder):
            is_first_still = same.body is None and body is not None
            card = self._store.cards.put(replace(card, id=same.id)) if is_first_still else same
            deployment = self._deployment(card, self._own(card, moment, shown), when, earlier)
        else:
            own, card = self._forerunner(card, moment), self._store.cards.put(card)
            self._evidence = Evidence(self._store, self._deployments)  # with the last card's serial
            deployment = self._deployment(card, own, when, earlier)
        if self._given and card.id not in self._met:
            self._store.cards.mark_compared(card.id)  # a user's word is not doubted
        self._met.add(card.id)
        self._present[card.id] = True
        shift = self._clocks[deployment.camera].shift_at(shown)
        file = as_text(source.path.relative_to(source.root))
        return Place(root, file, card.id, deployment.id, moment + shift, shift)

    def _card_among(
        self, earlier: Sequence[Card], source: SourceFile, frame: Frame, folder: Path
    ) -> Card | None:
        """A card goes on while its files are still there. A name that is used again ends it."""
        before = self._store.files.at(source.path)
        overwritten = before and self._store.cards.of_image(before.image)
        for card in earlier:
            if card.id != overwritten and self._is_present(card):
                return card
        has_card_folders = source.path.parent != folder
        is_live = earlier and not has_card_folders and self._is_live(earlier[0], frame)
        return earlier[0] if is_live else None

    def _is_present(self, card: Card) -> bool:
        if card.id not in self._present:
            self._present[card.id] = is_present(self._store, card)
        return self._present[card.id]

    def _is_live(self, card: Card, frame: Frame) -> bool:
        """A camera may send each frame as it takes it, to a folder that something then empties."""
        shown, span = frame.capture.taken, self._store.cards.span(card.id)
        if not (shown and span):
            return not (shown or span) and self._scenes.shows(card, frame.small_copy)
        own = self._own(card, as_moment(shown), shown)
        moment = as_moment(shown) + (self._clocks[own.camera].shift_at(shown) if own else 0)
        is_fresh, is_later = abs(time.time() - moment) < LIVE_SECONDS, moment > span[1]
        if is_fresh and is_later:
            return True
        may_be = is_fresh or (is_later and card.id in self._met)
        return may_be and self._scenes.shows(card, frame.small_copy)

    def _own(self, card: Card, moment: float, shown: datetime | None) -> Deployment | None:
        own = self._deployments.get(self._store.cards.deployment_at(card.id, moment) or 0)
        if own and (shift := self._clocks[own.camera].shift_at(shown)):
            return self._own(card, moment + shift, None)
        return own

    def _forerunner(self, card: Card, moment: float) -> Deployment | None:
        """For a new card, the deployment of an earlier one that must be from the same camera."""
        cards = self._store.cards
        same_body = cards.latest_with(card.body) if card.body and card.serial else None
        copied = cards.get(self._copied[card.folder]) if card.folder in self._copied else None
        if copied and copied.body in (None, card.body or copied.body):
            span = cards.span(copied.id)
            if span and moment > span[1]:
                return self._own(copied, moment, None)
        if not (same_body and (own := self._own(same_body, moment, None))) or own.named:
            return None  # a named deployment is found by its dates too
        span = cards.span(same_body.id)
        is_apart = span and not span[0] - self._gap <= moment <= span[1] + self._gap
        return own if same_body.folder == card.folder or is_apart else None

    def _deployment(
        self, card: Card, own: Deployment | None, when: When, earlier: Sequence[Card]
    ) -> Deployment:
        if self._given and (given := self._named(self._given)):
            return self._evidence.sibling(given, when) or given
        if chosen := self._evidence.choose(card, own, when):
            return chosen
        if own and (own.is_unassigned or own.state == "found"):
            return own
        has_list = any(each.state == "listed" for each in self._deployments.values())
        is_open = own or has_list or earlier
        new = Deployment(state="unassigned" if is_open else "found", found_in=card.folder)
        new = self._store.deployments.put(replace(new, camera=own.camera if own else 0))
        self._deployments[new.id] = new
        return new

    def _named(self, name: str) -> Deployment | None:
        """None if it has been renamed since the daemon started."""
        return next((each for each in self._deployments.values() if each.name == name), None)
