"""The second look's heavy half: running its frozen models on stored images.

The models see the key frames, which stand for their segments. It stores only their outputs.
`settle` turns those into predictions, so a new label changes the teacher's verdicts as quickly as
the backbone's.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from hashlib import sha256

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.models.detector import is_sure
from edge_agoe.models.model_files import flag_of
from edge_agoe.models.teacher import Teacher, as_embedding
from edge_agoe.online.ridge import Floats
from edge_agoe.online.views import unit_length
from edge_agoe.predict.best_box import animal_of, best_box_of
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.predict.embeddings import Region
from edge_agoe.predict.originals import crop_for_teacher, crop_of
from edge_agoe.predict.people_check import check_for_people, due_for_check
from edge_agoe.predict.teacher_labels import TeacherLabels
from edge_agoe.predict.threads import one_blas_thread
from edge_agoe.predict.zero_shot import sample_of
from edge_agoe.progress import Progress, in_batches
from edge_agoe.records.boxes import WHOLE, Box
from edge_agoe.station.file_store import DamagedFile
from edge_agoe.station.state import Station
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.events import SEGMENT_FRAMES
from edge_agoe.store.models import IMAGE_TEXT, TEACHER, Model
from edge_agoe.workers import workers

log = logging.getLogger(__name__)

BATCH = 8


def finish_second_look(
    station: Station, *, check_all: bool = False, for_alerts: bool = False
) -> int:
    """Returns how many images were seen. The trainer's lock keeps the two from running at once."""
    with one_blas_thread():
        if not for_alerts:
            BoxReviser(station.store).finish()  # which may make some due
        checks_all = check_all or for_alerts or station.people.hide
        if not station.store.second_look.is_due(check_all=checks_all):
            return 0
        with station.files.trainer_lock():
            return SecondLook(station, check_all=check_all).finish(for_alerts=for_alerts)


class SecondLook:
    """Each batch commits for itself, so a kill loses only that."""

    def __init__(self, station: Station, *, check_all: bool = False) -> None:
        """With `check_all`, the frames with no sure box are checked for people too."""
        self._store = store = station.store
        self._files, self._check_all = station.files, check_all or station.people.hide
        self._boxes, self._model = BoxReviser(store), store.second_look.teacher_model()
        teacher, people = store.second_look.teacher(), store.second_look.people_detector()
        self._load_teacher = cache(station.load_teacher)
        with self._damage_explained(TEACHER):
            self._teacher = station.load_teacher(teacher) if teacher else None
            self._people = station.load_detector(people) if people else None
        names = store.second_look.names.get()
        self._labels = TeacherLabels(store, teacher.name, names) if teacher and names else None

    def finish(self, *, for_alerts: bool = False) -> int:
        """The events that alerts wait for always go first. `for_alerts` stops after those."""
        store, progress, done, total = self._store, Progress("Took a second look at"), 0, 0
        table = store.second_look
        if not for_alerts:
            total = max(table.count_due(), self._check_all * table.count_unchecked())
        while True:
            self._boxes.finish(store.alerts.candidates() if for_alerts else None)
            if not (images := (urgent := table.due_for_alerts(BATCH))) and not for_alerts:
                self._files.wait_for_inference()
                images = self._next()
            if not images:
                break
            with suppress(LostCopy):  # that image is then no longer due
                due = partial(due_for_check, store, images, every=self._check_all or bool(urgent))
                while self._people and (unchecked := due()[:BATCH]):
                    check_for_people(store, self._people, self._boxes, unchecked)
                self._look_at(images, may_skip=not (urgent or self._labels))
            progress.update(done := done + len(images), max(done, total))
        if not for_alerts and store.zero_shot.is_stale.get():
            self._look_at_sample()
        table.failure.set(None)
        return done

    def _next(self) -> list[int]:
        """As many due images as make one batch for the models."""
        store, sees_all = self._store, self._check_all or self._labels
        limit = BATCH if sees_all else BATCH * SEGMENT_FRAMES
        due = store.second_look.due(limit, check_all=self._check_all)
        keys = {frame: each[0] for each in self._segments(due) for frame in each}
        few = list(dict.fromkeys(map(keys.get, due)))[:BATCH]
        return [image for image in due if keys.get(image) in few]

    @contextmanager
    def _damage_explained(self, role: str) -> Iterator[None]:
        try:
            yield
        except DamagedFile as damage:
            failure = f"{damage} Give it again with `edge-agoe init {flag_of(role)}`."
            self._store.second_look.failure.set(failure)
            raise Refusal(failure) from damage

    def _look_at_sample(self) -> None:
        """The image-text model is loaded only if the sample has a crop that it has not seen."""
        store, table = self._store, self._store.zero_shot
        sample = sample_of(store)
        if (file := table.file()) and (model := table.model()):
            stored = partial(store.embeddings.get, model.id)
            due = [
                (i, box) for i, _, box in sample if store.copies.has(i) and stored(i, box) is None
            ]
            for few in in_batches(due, BATCH, "Named"):
                self._files.wait_for_inference()
                with self._damage_explained(IMAGE_TEXT), suppress(LostCopy):
                    self._embed_crops(self._load_teacher(file), model, few)
        with store.transaction():
            table.note_sample(sha256(repr((sample, self._model)).encode()).hexdigest())

    def _embed_crops(self, teacher: Teacher, model: Model, regions: Sequence[Region]) -> None:
        store = self._store
        crops, boxes = [crop_of(store, *each) for each in regions], [box for _, box in regions]
        outputs = list(workers.map(partial(_run, teacher), crops, boxes))
        with store.transaction():
            for (image, box), output in zip(regions, outputs, strict=True):
                if output is not None:
                    store.embeddings.put(model.id, image, unit_length(output), box)

    def _look_at(self, images: Sequence[int], *, may_skip: bool) -> None:
        store, table = self._store, self._store.second_look
        images = sorted(table.due_among(images))
        boxes = self._to_embed(images)
        skippable = partial(store.skipping.skippable, list(boxes) * may_skip)
        skipped = skippable()
        for few in in_batches([image for image in boxes if image not in skipped], BATCH):
            outputs = self._outputs({image: boxes[image] for image in few})
            with store.transaction():
                for image in outputs:
                    if self._regions(image) == boxes[image] and store.copies.has(image):
                        self._record(image, outputs[image])
                table.frames_since_round.add(sum(not store.labels.of(image) for image in outputs))
        with store.transaction():
            if self._to_embed(images) != boxes or (self._people and due_for_check(store, images)):
                return  # another process has changed their events meanwhile
            if not skipped <= skippable():
                return  # or has labelled one
            store.skipping.note(list(boxes), skipped)
            for image in table.due_among(images):
                table.mark_done(image)
                store.predictions.outdate(image)
            if any(map(store.labels.of, images)) and not table.due_labelled(1):
                store.heads.advance()  # one refit of the teacher's head, for earlier batches too

    def _segments(self, images: Sequence[int]) -> list[list[int]]:
        events = sorted(set(map(self._store.images.event_of, images)))
        return [each for event in events for each in self._store.events.segments(event)]

    def _to_embed(self, images: Sequence[int]) -> dict[int, set[Box]]:
        """The key frames of their events. A teacher that knows names labels every frame."""
        frames = images if self._labels else [key for key, *_ in self._segments(images)]
        return {image: self._regions(image) for image in frames if self._store.copies.has(image)}

    def _regions(self, image: int) -> set[Box]:
        """The whole frame, and each crop that the head reads: one for a species with boxes."""
        species = None, *self._store.labels.current(image).boxes
        crops = (best_box_of(self._store, image, each) for each in species)
        return {WHOLE, *(box for box in crops if not box.is_whole)}

    def _outputs(self, boxes: dict[int, set[Box]]) -> dict[int, dict[Box, Floats]]:
        """Only those that are not stored, unless the teacher's names are wanted of them."""
        store, outputs = self._store, dict[int, dict[Box, Floats]]()
        if not (self._teacher and self._model):
            return outputs
        exact = bool(self._labels and self._labels.is_speciesnet)
        cut = partial(crop_for_teacher, store, side=self._teacher.side, exact=exact)
        jobs = {
            (image, box): workers.submit(_run, self._teacher, cut(image, box), box)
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
        if self._labels and (judged := self._to_label(image, self._labels)) and judged in outputs:
            self._labels.give(image, outputs[judged])
        store.predictions.outdate(image)

    def _to_label(self, image: int, labels: TeacherLabels) -> Box | None:
        """A classifier that can say `empty` also judges where the detector found little."""
        kept = self._store.detections.kept(image)
        if kept is None or (kept and is_sure(kept[0].box)):
            return animal_of(self._store, image)
        return (kept[0].box if kept else WHOLE) if labels.knows_empty else None


def _run(teacher: Teacher, jpeg: bytes, box: Box) -> Floats | None:
    """A failure costs the image its second look and nothing more."""
    try:
        return np.asarray_chkfinite(teacher.run(jpeg, is_crop=not box.is_whole))
    except Exception as error:  # noqa: BLE001  ONNX Runtime's errors have no common base
        log.warning("The teacher failed on a frame: %s", error)
        return None
