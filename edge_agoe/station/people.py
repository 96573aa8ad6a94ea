"""Keeping images of people out of sight, if the `people` setting asks for that."""

from edge_agoe.store import Store
from edge_agoe.store.selection import Hidden, Selection


class PeopleFilter:
    def __init__(self, store: Store, *, hide: bool) -> None:
        self._store, self._hide = store, hide

    def hidden_species(self) -> frozenset[str]:
        return self._store.metadata.people() if self._hide else frozenset()

    def hidden(self, within: int | None = None) -> Hidden | None:
        """For the whole station, or `within` one event."""
        if not (species := self.hidden_species()):
            return None
        return Hidden(species, self._store.records.events_with(species, within))

    def is_visible(self, image: int) -> bool:
        alone = Selection(images=[image], hidden=self.hidden(self._store.images.event_of(image)))
        return bool(self._store.records.newest_images(alone, None, 1))
