"""Keeping the small copies within the storage budget. An image keeps all that it is scored from."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from edge_agoe.models.classifier import MOST_CROPS
from edge_agoe.predict.memory import memory_of
from edge_agoe.predict.originals import copies_again
from edge_agoe.predict.settle import Settler
from edge_agoe.progress import in_batches
from edge_agoe.records.boxes import WHOLE
from edge_agoe.station.state import Station
from edge_agoe.station.storage import HEADROOM
from edge_agoe.store.copies import LostCopy
from edge_agoe.vision.thumbnails import thumbnail_file

# However small the budget, a ranger must have something to label.
NEWEST_KEPT = 200
LOOK_SECONDS = 30
_EVICTED_AT_ONCE = 256
_TO_A_TRANSACTION = 32  # whose log must fit on a disk that is all but full
_SOUGHT_AT_ONCE = 16


class Evictor:
    """Each call does a short piece of work, and says whether there was any."""

    def __init__(self, station: Station, settler: Settler) -> None:
        self._station, self._store, self._settler = station, station.store, settler
        self._look_at = self._not_before = 0.0
        self._considered: tuple[int, int] | None = None  # the heads' version and the latest file
        self._needed: list[int] = []  # evicted images to look for, like the next
        self._others: list[int] = []
        self.awaits_second_look = False  # only that can make room

    def evict(self, *, grown: bool, disk_is_full: bool = False) -> bool:
        """Only a full disk takes an image that the second look has yet to see."""
        if not disk_is_full and time.monotonic() < (self._not_before if grown else self._look_at):
            return False
        store, (room, margin) = self._store, self._room()
        self._look_at, self.awaits_second_look = time.monotonic() + LOOK_SECONDS, False
        if store.used_bytes() <= room:
            return False
        waits = not disk_is_full and store.second_look.is_due(check_all=False)
        images = store.copies.evictable(self._memory(), NEWEST_KEPT, _EVICTED_AT_ONCE, seen=waits)

        def too_full(_: object) -> bool:
            return store.used_bytes() > room - margin

        for few in takewhile(too_full, in_batches(images, _TO_A_TRANSACTION)):
            self.drop_copies(few, disk_is_full=disk_is_full)
            with store.transaction():
                store.shrink_to(room)
        if len(images) == _EVICTED_AT_ONCE:
            self._look_at = self._not_before = 0
        elif store.used_bytes() > room:  # all the rest is needed, and choosing is not cheap
            self._not_before, self.awaits_second_look = self._look_at, waits
        return bool(images)

    def drop_copies(self, images: Sequence[int], *, disk_is_full: bool = False) -> None:
        """Each first gets the embeddings that it could later want, also the frozen backbone's."""
        store, settler = self._store, self._settler
        with suppress(LostCopy):  # a damaged copy is evicted already, and the others go next time
            settler.boxes.finish(images)
            unseen = set() if disk_is_full else store.second_look.due_among(images)
            images = [image for image in images if image not in unseen and store.copies.has(image)]
            boxes = {i: store.detections.of(i).candidates[:MOST_CROPS] or [WHOLE] for i in images}
            regions = [(image, box) for image in images for box in boxes[image]]
            serving, embeddings = settler.loader.current.model, settler.loader.embeddings
            for model in {serving, store.models.frozen()}:
                embeddings.of(model, regions)
                embeddings.of_images(model, images)
            is_compared = store.detections.detector() is not None
            thumbnails = {i: thumbnail_file(store.copies.of(i)) for i in images if is_compared}
            with store.transaction():
                for image in images:
                    store.copies.evict(image, thumbnails.get(image))

    def look_for_originals(self) -> None:
        """For when a card may have returned."""
        self._considered = None

    def restore_copies(self) -> bool:
        """From the originals that are there: all while there is room, and always those needed.

        Those are the replay memory's, and the ones that lack some of their evidence.
        """
        store = self._store
        if not (self._needed or self._others or self._choose()):
            return False
        room, margin = self._room()
        if store.used_bytes() >= room - 2 * margin:
            self._others = []
        sought = self._needed or self._others
        for image in [sought.pop() for _ in sought[:_SOUGHT_AT_ONCE]]:
            if copies := {} if store.copies.has(image) else copies_again(store, image):
                with store.transaction():
                    for frame in (frame for frame in copies if not store.copies.has(frame)):
                        store.copies.restore(frame, copies[frame])
        return True

    def _choose(self) -> bool:
        """A card's files may be as they were, or may have been read again as new ones."""
        store, last = self._store, self._considered
        self._considered = store.heads.version(), store.files.latest_id()
        if self._considered == last or not store.copies.count_evicted():
            return False
        seen_after = last[1] if last else 0
        self._others = store.copies.evicted(seen_after)
        self._needed = store.copies.evicted(seen_after, incomplete_only=True)
        if not last or self._others or last[0] != self._considered[0]:
            self._needed += [image for image in self._memory() if not store.copies.has(image)]
        return bool(self._needed or self._others)

    def _room(self) -> tuple[int, int]:
        """For the database, and the margin that keeps eviction from starting again at once."""
        station = self._station
        others, allowed = station.files.used_bytes(), station.storage_budget()
        return allowed - min(HEADROOM, allowed // 4) - others, allowed // 100

    def _memory(self) -> set[int]:
        """The replay memory as it is, and as it would be if every copy were restored."""
        examples, size = self._store.labels.examples(), self._station.settings.memory_size
        kept = [each for each in examples if not each.evicted]
        return {each.image for each in memory_of(kept, size) + memory_of(examples, size)}
