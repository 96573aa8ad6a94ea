"""Keeping the small copies within the storage budget, and the right ones among them."""

import time
from itertools import takewhile

from edge_agoe.predict.memory import memory_of
from edge_agoe.predict.originals import copy_again
from edge_agoe.station.files import StateFiles
from edge_agoe.station.settings import Settings
from edge_agoe.station.storage import HEADROOM, MIB
from edge_agoe.store import Store
from edge_agoe.workers import in_batches

# However small the budget, a ranger must have something to label.
NEWEST_KEPT = 200
LOOK_SECONDS = 30
_EVICTED_AT_ONCE = 512
_TO_A_TRANSACTION = 32  # whose log must fit on a disk that is all but full
_RESTORED_AT_ONCE = 8


class Evictor:
    """Each call does a short piece of work, and says whether there was any."""

    def __init__(self, store: Store, files: StateFiles, settings: Settings) -> None:
        self._store, self._files, self._settings = store, files, settings
        self._look_at = self._not_before = 0.0
        self._considered: tuple[int, int] | None = None  # the head's version and the latest file
        self._wanted: list[int] = []

    def evict(self, *, grown: bool) -> bool:
        if time.monotonic() < (self._not_before if grown else self._look_at):
            return False
        store, budget = self._store, self._settings.storage_mib * MIB
        room = budget - min(HEADROOM, budget // 4) - self._files.used_bytes()
        self._look_at = time.monotonic() + LOOK_SECONDS
        if store.used_bytes() <= room:
            return False
        images = store.copies.evictable(self._needed(), NEWEST_KEPT, _EVICTED_AT_ONCE)

        def too_full(_: object) -> bool:
            return store.used_bytes() > room - budget // 100

        for few in takewhile(too_full, in_batches(images, _TO_A_TRANSACTION)):
            with store.transaction():
                for image in takewhile(too_full, few):
                    store.copies.evict(image)
                store.shrink_to(room)
        if len(images) == _EVICTED_AT_ONCE:
            self._look_at = self._not_before = 0
        elif store.used_bytes() > room:  # all the rest is needed, and choosing is not cheap
            self._not_before = self._look_at
        return bool(images)

    def restore_copies(self) -> bool:
        """An evicted image that gets a label is learned from, if its file is there or returns."""
        store = self._store
        current = store.heads.version(), store.files.latest_id()
        if not self._wanted and current != self._considered:
            self._considered = current
            if store.predictions.count_fixed():
                memory = memory_of(store.labels.examples(), self._settings.memory_size)
                self._wanted = [example.image for example in memory if example.evicted]
        if not self._wanted:
            return False
        few, self._wanted = self._wanted[:_RESTORED_AT_ONCE], self._wanted[_RESTORED_AT_ONCE:]
        if copies := {image: copy for image in few if (copy := copy_again(store, image))}:
            with store.transaction():
                for image, copy in copies.items():
                    store.copies.restore(image, copy)
        return True

    def _needed(self) -> set[int]:
        """The replay memory as it is, and as it would be if every copy were restored."""
        examples, size = self._store.labels.examples(), self._settings.memory_size
        kept = [each for each in examples if not each.evicted]
        return {each.image for each in memory_of(kept, size) + memory_of(examples, size)}
