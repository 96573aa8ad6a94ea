"""The deployments on the page, and its questions about the cards that have none yet."""

import re
from collections.abc import Mapping
from dataclasses import asdict

from edge_agoe.errors import Refusal
from edge_agoe.records.positions import parse_degrees
from edge_agoe.review.views import View
from edge_agoe.station.state import Station
from edge_agoe.status import unassigned_cards
from edge_agoe.store.selection import Selection
from edge_agoe.survey import deployment_edits, editing
from edge_agoe.survey.descriptions import parse_bound
from edge_agoe.survey.listing import list_deployments

CARDS_A_PAGE = 12

_FRAMES = 3


class DeploymentViews:
    def __init__(self, station: Station) -> None:
        self._store, self._people = station.store, station.people

    def questions(self) -> View:
        known, cards = self._store.deployments.all().values(), unassigned_cards(self._store)
        ids, hidden = {each.name: each.id for each in known}, self._people.hidden()

        def frames(name: str | None) -> list[str]:
            known = ids.get(name or "")
            images = self._store.cards.scene_frames(deployment=known) if known else []
            spread = Selection(images=images[:: len(images) // (4 * _FRAMES) + 1], hidden=hidden)
            shown = [each.sha256 for each in self._store.records.select(spread)] if images else []
            return shown[:: len(shown) // (_FRAMES + 1) + 1]

        return {
            "count": len(cards),
            "cards": [
                asdict(card) | {"frames": frames(card.name), "known": frames(card.suggestion)}
                for card in cards[:CARDS_A_PAGE]
            ],
            "deployments": [
                asdict(each) | {"id": ids.get(each.deployment)}
                for each in list_deployments(self._store)
                if not each.unassigned
            ],
        }

    def assign(self, card: str, name: str, *, is_new: bool) -> View:
        store = self._store
        if not any(each.name == card for each in unassigned_cards(store)):
            raise Refusal("That card has been assigned already. Reload the page.")
        if is_new:
            self._describe(card, {"name": name})
        else:
            deployment_edits.reassign(store, card, name)
        return {"change": store.deployment_changes.all()[-1].id}

    def describe(self, name: str, changes: Mapping[str, str]) -> View:
        """An empty text takes a value away."""
        given = {key: _value(key, text.strip()) if text else None for key, text in changes.items()}
        before = self._store.deployment_changes.all()
        self._describe(name, given)
        after = self._store.deployment_changes.all()
        return {"change": after[-1].id if len(after) > len(before) else None}

    def undo(self, change: int) -> View:
        return {"description": editing.undo(self._store, change).description}

    def _describe(self, name: str, changes: Mapping[str, object]) -> None:
        """The page has fields where the command has flags."""
        try:
            deployment_edits.describe(self._store, name, changes)
        except Refusal as refusal:
            raise Refusal(re.sub(r"^--(\w+)", r"The \1", str(refusal))) from refusal


def _value(key: str, text: str) -> object:
    if key in ("latitude", "longitude"):
        return parse_degrees(text, 90 if key == "latitude" else 180)
    return parse_bound(text, f"The {key}") if key in ("start", "end") else text
