"""The second look's verdict: a head on the teacher's embeddings, pooled with the backbone's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edge_agoe.models.heads.head import Head, Labelled, Posterior
from edge_agoe.online.calibration import event_weights
from edge_agoe.online.ridge import Floats, log_softmax
from edge_agoe.online.sketch import Sketch
from edge_agoe.records.boxes import Box

# This is as a ridge three times as strong, which suits features that say more in fewer directions.
_SCALE = 0.6
_SHARES = np.arange(11) / 10
# Few labels leave the teacher's share near here.
_USUAL_SHARE, _PULL = 0.7, 10.0


class TeacherHead:
    """The two heads' log probabilities are averaged, with the share that suits held-out labels.

    So a teacher that is worse than the backbone at this site gets little or no say.
    """

    def __init__(
        self,
        labelled: Labelled,
        counts: Mapping[str, int],
        backbone: Head,
        prior: Sketch | None = None,
    ) -> None:
        """`labelled` has some of the backbone's examples. With the `prior`, it has two species."""
        labelled = replace(labelled, features=_SCALE * labelled.features)
        self._head = Head(replace(labelled, trained=()), counts, prior and prior.scaled(_SCALE))
        # A species that only the fleet has seen keeps the backbone's probability.
        self._outcomes = [*map(backbone.species.index, self._head.species), -1]
        ours, theirs = self._head.held_out, backbone.held_out
        self.share, self.held_out = _USUAL_SHARE, theirs
        if ours is None or theirs is None:
            return
        theirs = theirs.of_labels({example.label for example in ours.examples})
        logs = ours.of_labels({example.label for example in theirs.examples}).log_probabilities
        events = theirs.events
        importance = event_weights(events) * ~np.isin(events, list(labelled.trained))

        def loss(share: float) -> float:
            pooled = self._pooled(theirs.log_probabilities, logs, share)
            likelihood = importance @ pooled[np.arange(len(events)), theirs.outcomes]
            return float(_PULL / 2 * (share - _USUAL_SHARE) ** 2 - likelihood)

        self.share = float(min(_SHARES, key=loss))
        pooled = self._pooled(theirs.log_probabilities, logs, self.share)
        self.held_out = replace(theirs, log_probabilities=pooled)

    def second_look(
        self, first: Posterior, embedding: Floats, earlier: Sequence[Floats], box: Box | None
    ) -> tuple[Posterior, bool]:
        """The pooled posterior, and whether the two heads name different species."""
        own = self._head.posterior(_SCALE * embedding, [_SCALE * each for each in earlier], box)
        logs = self._pooled(first.log_probabilities, own.log_probabilities, self.share)
        named = self._outcomes[own.log_probabilities[:-1].argmax()]
        disputed = self.share > 0 and named != first.log_probabilities[:-1].argmax()
        novel = own.novel if self.share >= 0.5 and first.novel is not None else first.novel
        return replace(first, log_probabilities=logs, novel=novel), bool(disputed)

    def _pooled(self, backbone: Floats, teacher: Floats, share: float) -> Floats:
        pooled, shared = backbone.copy(), backbone[..., self._outcomes]
        mass = np.logaddexp.reduce(shared, axis=-1, keepdims=True)
        pooled[..., self._outcomes] = mass + log_softmax((1 - share) * shared + share * teacher)
        return pooled
