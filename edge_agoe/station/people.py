"""Keeping images of people out of sight, if the `people` setting asks for that."""

from collections.abc import Collection

from edge_agoe.store import Store
from edge_agoe.store.selection import Hidden, Selection


class PeopleFilter:
    """An event that the people detector has yet to check is hidden as if it showed a person."""

    def __init__(self, store: Store, *, hide: bool) -> None:
        self._store, self.hide = store, hide

    def hidden_species(self) -> frozenset[str]:
        return self._store.metadata.people() if self.hide else frozenset()

    def hidden(self, within: int | None = None) -> Hidden | None:
        """For the whole station, or `within` one event."""
        if not (species := self.hidden_species()):
            return None
        events = self._store.records.events_with(species, within)
        events |= self._store.second_look.events_with_people(within, unchecked=True)
        return Hidden(species, events)

    def is_visible(self, image: int) -> bool:
        alone = Selection(images=[image], hidden=self.hidden(self._store.images.event_of(image)))
        return bool(self._store.records.newest_images(alone, None, 1))

    def shareable(self, images: Collection[int]) -> set[int]:
        """Those whose picture may go to others, whatever the setting is.

        No person was seen in its event, and it has been checked if there is a people detector. A
        ranger's word that a frame shows none is enough.
        """
        store, species = self._store, self._store.metadata.people()
        events = store.records.events_with(species)
        events |= store.second_look.events_with_people(unchecked=False)
        clear = Selection(images=images, hidden=Hidden(species, events))
        shown = store.records.newest_images(clear, None, len(images)) if images else []
        return set(shown) - store.second_look.unchecked(shown)

    def is_undecided(self, image: int) -> bool:
        frames = self._store.queue.frames(self._store.images.event_of(image)) if self.hide else []
        return bool(self._store.second_look.unchecked(frames))

    def count_unchecked(self) -> int:
        return self._store.second_look.count_unchecked() if self.hide else 0
