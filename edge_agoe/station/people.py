"""Keeping images of people out of sight, if the `people` setting asks for that."""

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
        return Hidden(species, events | self._store.looks.events_with_people(within))

    def is_visible(self, image: int) -> bool:
        alone = Selection(images=[image], hidden=self.hidden(self._store.images.event_of(image)))
        return bool(self._store.records.newest_images(alone, None, 1))

    def is_undecided(self, image: int) -> bool:
        return self.hide and self._store.looks.awaits_check(self._store.images.event_of(image))

    def count_unchecked(self) -> int:
        return self._store.looks.count_unchecked() if self.hide else 0
