"""A whole model: an encoder, and a head that was fitted on its embeddings."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from edge_agoe.models.detector import (
    PRESENT,
    Detector,
    best_box,
    detect,
    logit,
    presence,
    select,
    sigmoid,
)
from edge_agoe.models.encoder import EMBEDDING_TYPE, Encoder, embed, embed_crops
from edge_agoe.models.heads.cross_validation import CrossValidation, cross_validate
from edge_agoe.models.heads.head import Head, Labelled, classes
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.models.heads.prior_tracker import PriorTracker
from edge_agoe.models.heads.teacher_head import KeyFrame, TeacherHead
from edge_agoe.models.motion import Motion
from edge_agoe.models.naming import Naming
from edge_agoe.online.calibration import event_weights
from edge_agoe.online.ridge import Floats
from edge_agoe.online.sketch import Sketch
from edge_agoe.online.views import frame_view, join
from edge_agoe.records.boxes import Box, Detection
from edge_agoe.records.kinds import ANIMAL, EMPTY, HUMAN, PEOPLE
from edge_agoe.records.prediction import CONTEXT_FRAMES, Observation, Prediction
from edge_agoe.records.species import UNKNOWN, Taxonomy
from edge_agoe.vision.crops import crop, side_needed
from edge_agoe.vision.decode import Frame, Unreadable, decode, upright
from edge_agoe.vision.thumbnails import is_night, thumbnail

# In a larger herd, the other boxes take the species of the best one.
MOST_CROPS = 6
# Two boxes in a frame are far more often one species than two.
_SECOND_SPECIES = 0.6
# The share of animal frames that the detector usually misses, and the labels that this is worth.
_USUAL_MISSES, _PULL = 0.08, 5


@dataclass(frozen=True)
class Subject:
    """A frame to classify. Only the crops that are asked for get cut and embedded."""

    features: Callable[[Box], Floats]
    detections: Sequence[Detection] | None = None  # None if no detector has seen it
    key_frame: KeyFrame | None = None  # once the teacher has seen it


@dataclass(frozen=True)
class Classifier:
    encoder: Encoder
    species: Sequence[str] = ()
    head: Head | None = None  # None until two species are known
    # To a head that reads crops, a frame with no box looks empty. This one is for frames that no
    # detector has seen, and is fitted only when one comes.
    frames_head: Callable[[], Head] | None = None
    teacher_head: TeacherHead | None = None
    misses: float = 0  # what the labels add to the detector's log odds, until some are of `empty`
    trained: Collection[int] = ()  # the events that the encoder has learned from
    taxonomy: Taxonomy = field(default_factory=Taxonomy)

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        labelled: Labelled,
        counts: Mapping[str, int] | None = None,
        fleet: Sketch | None = None,
    ) -> "Classifier":
        """`counts` is of all the labels, if these are only a sample of them."""
        species, _ = classes(labelled.examples, fleet)
        counts = counts or Counter(example.species for example in labelled.examples)
        misses = 0 if EMPTY in species else _misses(labelled)
        if len(species) < 2:
            return cls(encoder, species, misses=misses)

        head = Head(labelled, counts, fleet)
        if not encoder.takes_crops:
            return cls(encoder, species, head)
        # All of `labelled` would be four times as much to hold, for a head that is seldom wanted.
        examples, frames = labelled.examples, frame_view(labelled.features, EMBEDDING_TYPE)

        @cache
        def frames_head() -> Head:
            alone = Labelled(examples, frames.astype(np.float32))
            return Head(alone, counts, fleet and fleet.with_views(1))

        return cls(encoder, species, head, frames_head, misses=misses)

    @cached_property
    def first_look(self) -> CrossValidation:
        return self._cross_validation(self.head.held_out if self.head else None)

    @cached_property
    def second_look(self) -> CrossValidation:
        return self._cross_validation(self.teacher_head.held_out if self.teacher_head else None)

    def _cross_validation(self, held_out: HeldOut | None) -> CrossValidation:
        if not (self.head and held_out):
            return CrossValidation(Naming(self.taxonomy))
        return cross_validate(self.head, held_out, self.misses, self.trained, self.taxonomy)

    def predict(
        self, images: Iterable[bytes], detector: Detector | None = None, *, burst: bool = False
    ) -> list[Prediction | Unreadable]:
        """For each image file's bytes. The frames of a `burst` get one answer."""
        results: list[Prediction | Unreadable] = []
        answer, at_night = self.first_look.naming.answer, False
        earlier: list[Floats] = []
        seen: list[tuple[Floats, Sequence[Detection] | None]] = []  # thumbnails, and their boxes
        for data in images:
            if isinstance(frame := decode(data), Unreadable):
                results.append(frame)
                continue
            found = detect(detector, frame.small_copy) if detector else None
            own, candidates = thumbnail(frame.small_copy), found
            if found is not None and seen:
                others, their_boxes = zip(*seen, strict=True)
                candidates = Motion(own, np.array(others)).candidates(found, their_boxes)
            at_night = bool(candidates) and is_night(frame.small_copy)
            alone = at_night and len(seen) < 2
            kept = None if candidates is None else select(candidates, alone_at_night=alone)
            subject = self._subject(data, frame, kept)
            guesses = [self.classify(subject, earlier)]
            results += guesses if burst else answer(guesses, partial(bool, at_night))
            if burst:
                features = subject.features(best_box(subject.detections))
                earlier = [features, *earlier][:CONTEXT_FRAMES]
                seen = [(own, found), *seen][:CONTEXT_FRAMES]
        if not burst:
            return results
        answers = iter(answer([r for r in results if isinstance(r, Prediction)], lambda: at_night))
        return [each if isinstance(each, Unreadable) else next(answers) for each in results]

    def classify(
        self, subject: Subject, earlier: Sequence[Floats] = (), tracker: PriorTracker | None = None
    ) -> Prediction:
        """The frame's own guess. A `tracker` adjusts it to the class prior, and learns from it."""
        best = best_box(subject.detections)
        if self.frames_head and subject.detections is None:
            head, frame = self.frames_head(), frame_view(subject.features(best))
            prediction = head.decide(head.posterior(frame, list(map(frame_view, earlier))))
        elif self.head:
            box, disputed = None if subject.detections is None else best, False
            posterior = first = self.head.posterior(subject.features(best), earlier, box)
            if tracker:
                posterior = tracker.adjust(first)
                tracker.observe(first)
            if self.teacher_head and subject.key_frame:
                posterior, disputed = self.teacher_head.second_look(posterior, subject.key_frame)
            posterior = replace(posterior, presence=box and presence(box) + self.misses)
            prediction = replace(self.head.decide(posterior), disputed=disputed)
        elif subject.detections is None:
            prediction = Prediction(UNKNOWN)
        else:
            chance = sigmoid(presence(best) + self.misses)
            species = ANIMAL if chance >= 0.5 else EMPTY
            sureness, chances = max(chance, 1 - chance), {ANIMAL: chance}
            prediction = Prediction(species, sureness, without_head=True, chances=chances)
        return self._with_observations(prediction, subject) if subject.detections else prediction

    def _with_observations(self, prediction: Prediction, subject: Subject) -> Prediction:
        detections, seen = subject.detections or (), list[Observation]()
        for place, each in enumerate(detections):
            if each.kind != ANIMAL and each.box.score >= PRESENT:
                said = Prediction(self._name_of(each), each.box.score)
            elif place == 0:
                said = prediction
            else:
                # The frame's own prediction is of the best box, which may be a person.
                same = prediction
                if detections[0].kind != ANIMAL:
                    same = Prediction(ANIMAL, each.box.score)
                said = self._other_species(subject, each.box, same) if place < MOST_CROPS else same
            if said.species != EMPTY:
                seen.append(Observation(each.box, said.species, said.confidence, each.source))
        if not seen:
            return prediction
        species, confidence = seen[0].species, seen[0].confidence
        if (species, confidence) != (prediction.species, prediction.confidence):
            prediction = replace(prediction, chances={species: confidence or 0})
        return replace(prediction, species=species, confidence=confidence, observations=(*seen,))

    def _other_species(self, subject: Subject, box: Box, same: Prediction) -> Prediction:
        """With no context, which would only repeat the best box's species."""
        if self.head is None or same.species == EMPTY:
            return same
        said = self.head.decide(self.head.posterior(subject.features(box), (), box))
        is_sure = (said.confidence or 0) >= _SECOND_SPECIES and said.species != ANIMAL
        return said if is_sure else same

    def _name_of(self, detection: Detection) -> str:
        """A person gets the rangers' own word, if they have one."""
        words = PEOPLE.intersection(self.species) if detection.kind == HUMAN else ()
        return min(words, default=detection.kind)

    def _subject(self, data: bytes, frame: Frame, detections: list[Detection] | None) -> Subject:
        (embedding,) = embed(self.encoder, [frame.small_copy])

        def features(box: Box) -> Floats:
            if not self.encoder.takes_crops:
                return embedding
            side = side_needed(box, frame.width, frame.height)
            picture = None if box.is_whole else upright(data, side)
            (cut,) = embed_crops(self.encoder, [crop(picture, box)]) if picture else [embedding]
            return join(embedding, cut, box)

        return Subject(features, detections)


def _misses(labelled: Labelled) -> float:
    """A frame with no box is likelier to show an animal, the more labelled ones have none."""
    if labelled.presences is None or not labelled.examples:
        return 0
    weights = event_weights(np.unique([e.event for e in labelled.examples], return_inverse=True)[1])
    missed = (weights @ (labelled.presences < 0) + _PULL * _USUAL_MISSES) / (weights.sum() + _PULL)
    return max(0, logit(missed) - logit(_USUAL_MISSES))
