"""The second look's heavy half: running the teacher and the people detector on stored images.

It stores only what these models output. The settler turns that into predictions, so a new label
changes the teacher's verdicts as quickly as the backbone's.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.models.detector import PRESENT, Detector, detect
from edge_agoe.models.teacher import Teacher, as_embedding
from edge_agoe.online.ridge import Floats
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.predict.originals import crop_of
from edge_agoe.predict.teacher_labels import TeacherLabels
from edge_agoe.progress import Progress
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.state import Station
from edge_agoe.store.copies import LostCopy
from edge_agoe.workers import workers

log = logging.getLogger(__name__)

BATCH = 8
# DETR's scores for what is really there are mostly over 0.9, and its mistakes under 0.7.
SURE = 0.8


def finish_second_look(station: Station) -> int:
    """Returns how many images were seen. The trainer's lock keeps the two from running at once."""
    if not station.store.second_look.is_due(check_all=station.people.hide):
        return 0
    with station.files.trainer_lock():
        return SecondLook(station).finish()


class SecondLook:
    """Each batch commits for itself, so a kill loses only that."""

    def __init__(self, station: Station) -> None:
        self._store = store = station.store
        self._files, self._check_all = station.files, station.people.hide
        self._site, self._model = BoxReviser(store), store.second_look.teacher_model()
        self._has_relearned = False
        teacher, people = store.second_look.teacher(), store.second_look.people_detector()
        try:
            self._teacher = station.load_teacher(teacher) if teacher else None
            self._people = station.load_detector(people) if people else None
        except DamagedFile as damage:
            failure = f"{damage} Give the teacher again with `edge-agoe init --teacher`."
            with store.transaction():
                store.second_look.failure.set(failure)
            raise Refusal(failure) from damage
        names = store.second_look.names.get()
        self._labels = TeacherLabels(store, teacher.name, names) if teacher and names else None

    def finish(self) -> int:
        looks, progress, done = self._store.second_look, Progress("Took a second look at"), 0
        total = looks.count_due()
        while images := self._next():
            self._files.wait_for_inference()
            with suppress(LostCopy):  # that image is then no longer due
                if self._people:
                    self._check_for_people(self._people, images)
                self._look_at(images)
            done += len(images)
            progress.update(done, max(done, total))
        with self._store.transaction():
            looks.failure.set(None)
        return done

    def _next(self) -> list[int]:
        """Boxes that are about to change would have to be looked at twice."""
        while self._site.revise_some():
            pass
        return self._store.second_look.due(BATCH, check_all=self._check_all)

    def _check_for_people(self, detector: Detector, images: Sequence[int]) -> None:
        store = self._store
        wanted = [
            image
            for image in images
            if not store.second_look.is_checked(image)
            and (self._check_all or self._is_unnamed_animal(image))
        ]
        found = list(workers.map(partial(detect, detector), list(map(store.copies.of, wanted))))
        with store.transaction():
            for image, boxes in zip(wanted, found, strict=True):
                sure = boxes and [each for each in boxes if each.box.score >= SURE]
                store.second_look.put_check(image, sure)
                if sure and store.detections.found(image) is not None:
                    self._site.revise(image)

    def _look_at(self, images: Sequence[int]) -> None:
        store = self._store
        boxes = {image: self._boxes(image) for image in images}
        outputs = self._outputs(boxes)
        with store.transaction():
            relearned = [name for image in images for name in store.labels.of(image)]
            for image in images:
                if self._boxes(image) == boxes[image] and store.copies.has(image):
                    self._record(image, outputs.get(image, {}))
            store.second_look.frames_since_round.add(
                sum(not store.labels.of(image) for image in outputs)
            )
            if relearned and not store.second_look.any_labelled_due():
                # One refit of the teacher's head for them all, and for those of earlier batches.
                store.heads.advance(None if self._has_relearned else relearned)
            self._has_relearned |= bool(relearned)

    def _boxes(self, image: int) -> set[Box]:
        """The whole frame, and each crop that the head reads: one for a species with boxes."""
        species = None, *self._store.labels.current(image).boxes
        crops = (best_box_of(self._store, image, each) for each in species)
        return {WHOLE, *(box for box in crops if not box.is_whole)}

    def _outputs(self, boxes: dict[int, set[Box]]) -> dict[int, dict[Box, Floats]]:
        """Only those that are not stored, unless the teacher's names are wanted of them."""
        store, outputs = self._store, dict[int, dict[Box, Floats]]()
        if not (self._teacher and self._model):
            return outputs
        jobs = {
            (image, box): workers.submit(
                _run,
                self._teacher,
                store.copies.of(image) if box.is_whole else crop_of(store, image, box),
                box,
            )
            for image in boxes
            for box in boxes[image]
            if self._labels or store.embeddings.get(self._model.id, image, box) is None
        }
        for (image, box), job in jobs.items():
            if (output := job.result()) is not None:
                outputs.setdefault(image, {})[box] = output
        return outputs

    def _record(self, image: int, outputs: dict[Box, Floats]) -> None:
        store = self._store
        if model := self._model:
            for box, output in outputs.items():
                store.embeddings.put(model.id, image, as_embedding(output), box)
        if self._labels and (animal := self._animal(image)) and animal in outputs:
            self._labels.give(image, outputs[animal])
        store.second_look.mark(image)

    def _is_unnamed_animal(self, image: int) -> bool:
        return self._animal(image) not in (None, WHOLE) and not self._store.labels.of(image)

    def _animal(self, image: int) -> Box | None:
        """The best box if it is surely an animal's, or the frame if no detector has seen that."""
        if (kept := self._store.detections.kept(image)) is None:
            return WHOLE
        is_sure = kept and kept[0].box.score >= PRESENT and kept[0].kind == ANIMAL
        return kept[0].box if is_sure else None


def _run(teacher: Teacher, jpeg: bytes, box: Box) -> Floats | None:
    """A failure costs the image its second look and nothing more."""
    try:
        return np.asarray_chkfinite(teacher.run(jpeg, is_crop=not box.is_whole))
    except Exception as error:  # noqa: BLE001  ONNX Runtime's errors have no common base
        log.warning("The teacher failed on a frame: %s", error)
        return None
