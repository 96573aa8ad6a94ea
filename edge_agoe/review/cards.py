"""What the page asks about the cards that have no deployment yet."""

from dataclasses import asdict

from edge_agoe.errors import Refusal
from edge_agoe.review.views import View
from edge_agoe.station.state import Station
from edge_agoe.status import unassigned_cards
from edge_agoe.store.selection import Selection
from edge_agoe.survey import deployments, editing

CARDS_A_PAGE = 12

_FRAMES = 3


class CardViews:
    def __init__(self, station: Station) -> None:
        self._store, self._people = station.store, station.people
        self._gap = station.settings.event_gap_seconds

    def questions(self) -> View:
        known, cards = self._store.deployments.all().values(), unassigned_cards(self._store)
        ids, hidden = {each.name: each.id for each in known}, self._people.hidden()

        def frames(name: str | None) -> list[str]:
            images = (
                self._store.cards.scene_frames(deployment=ids[name]) if name and name in ids else []
            )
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
                {"name": each.name, "site": each.site_name, "start": each.start, "end": each.end}
                for each in known
                if not each.is_unassigned
            ],
        }

    def assign(self, card: str, name: str, *, is_new: bool) -> View:
        store = self._store
        if not any(each.name == card for each in unassigned_cards(store)):
            raise Refusal("That card has been assigned already. Reload the page.")
        if is_new:
            deployments.describe(store, self._gap, card, {"name": name})
        else:
            deployments.reassign(store, self._gap, card, name)
        return {"change": store.deployment_changes.all()[-1].id}

    def undo(self, change: int) -> View:
        return {"description": editing.undo(self._store, self._gap, change).description}
