"""A whole model: an encoder, and a head that was fitted on its embeddings."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from edge_agoe.formats.species import UNKNOWN
from edge_agoe.inference.encoder import Encoder, embed
from edge_agoe.inference.examples import Example
from edge_agoe.inference.head import CONTEXT_FRAMES, Head, classes
from edge_agoe.inference.prediction import Prediction
from edge_agoe.inference.prior_tracker import PriorTracker
from edge_agoe.online.ridge import Floats
from edge_agoe.online.sketch import Sketch
from edge_agoe.vision.decode import Unreadable, decode


@dataclass(frozen=True)
class Classifier:
    encoder: Encoder
    species: Sequence[str] = ()
    head: Head | None = None  # None until two species are known

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        examples: Sequence[Example],
        embeddings: Floats,
        counts: Mapping[str, int] | None = None,
        fleet: Sketch | None = None,
    ) -> "Classifier":
        """`counts` is of all the labels, if the examples are only a sample of them."""
        species, _ = classes(examples, fleet)
        counts = counts or Counter(example.species for example in examples)
        head = Head(examples, embeddings, counts, fleet) if len(species) >= 2 else None
        return cls(encoder, species, head)

    def predict(
        self, images: Iterable[bytes], *, burst: bool = False
    ) -> list[Prediction | Unreadable]:
        """For each image file's bytes. In a `burst`, the frames before each one are its context."""
        results: list[Prediction | Unreadable] = []
        earlier: list[Floats] = []
        for frame in map(decode, images):
            if isinstance(frame, Unreadable):
                results.append(frame)
                continue
            (embedding,) = embed(self.encoder, [frame.small_copy])
            results.append(self.classify(embedding, earlier))
            if burst:
                earlier = [embedding, *earlier][:CONTEXT_FRAMES]
        return results

    def classify(
        self, embedding: Floats, earlier: Sequence[Floats] = (), tracker: PriorTracker | None = None
    ) -> Prediction:
        """A `tracker` adjusts the prediction to the current class prior, and learns from it."""
        if self.head is None:
            return Prediction(next(iter(self.species), UNKNOWN))
        posterior = self.head.posterior(embedding, earlier)
        if tracker is None:
            return self.head.decide(posterior)
        adjusted = tracker.adjust(posterior)
        tracker.observe(posterior)
        return self.head.decide(adjusted)
