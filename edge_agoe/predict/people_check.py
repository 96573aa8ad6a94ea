"""Checking the frames with an animal's box for people and vehicles."""

from collections.abc import Sequence
from functools import partial

from edge_agoe.models.detector import SURE_CHECK, SUSPECT, Detector, detect
from edge_agoe.predict.best_box import animal_of
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.records.boxes import WHOLE
from edge_agoe.records.kinds import ANIMAL, HUMAN
from edge_agoe.store import Store
from edge_agoe.workers import workers


def due_for_check(store: Store, images: Sequence[int], *, every: bool = False) -> list[int]:
    """Each segment's best animal, and then all of an event's if any may be something else."""
    wanted = [*images] if every else []
    for segments in map(store.events.segments, sorted(set(map(store.images.event_of, images)))):
        animals = [[i for i in s if animal_of(store, i) not in (None, WHOLE)] for s in segments]
        found = (box for each in segments for i in each for box in store.detections.checked(i))
        is_suspect = any(box.kind != ANIMAL for box in found)
        wanted += [i for each in animals for i in (each if is_suspect else each[:1])]
    is_checked = store.second_look.is_checked
    return [i for i in dict.fromkeys(wanted) if store.copies.has(i) and not is_checked(i)]


def check_for_people(
    store: Store, detector: Detector, boxes: BoxReviser, images: Sequence[int]
) -> None:
    """If the detector fails on a frame, that may show anyone."""
    found = list(workers.map(partial(detect, detector), list(map(store.copies.of, images))))
    with store.transaction():
        for image, seen in zip(images, found, strict=True):
            kept = [each for each in seen or () if each.box.score >= SUSPECT]
            person = any(each.kind == HUMAN and each.box.score >= SURE_CHECK for each in kept)
            store.second_look.put_check(image, kept, person=person or seen is None)
            if kept:
                boxes.revise([image])
