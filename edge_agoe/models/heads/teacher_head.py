"""The second look's verdict: a head on the teacher's embeddings, pooled with the backbone's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True)
class KeyFrame:
    """What the teacher saw of a frame's segment."""

    features: Floats
    box: Box | None
    is_own: bool  # it is that frame, and so also says whether that is empty
    earlier: Sequence[Floats] = ()  # of the event's earlier segments


class TeacherHead:
    """The two heads' log probabilities are averaged, with the share that suits held-out labels.

    So a teacher that is worse than the backbone at this site gets little or no say.
    """

    def __init__(
        self,
        labelled: Labelled,
        keys: Mapping[int, int],
        backbone: Head,
        prior: Sketch | None = None,
    ) -> None:
        """`labelled` has key frames, and `keys` has that of each of the backbone's examples."""
        shift = dict(zip(backbone.species, np.exp(backbone.shift), strict=True))
        counts = {s: n * shift[s] for s, n in Counter(e.species for e in labelled.examples).items()}
        scaled = replace(labelled, features=_SCALE * labelled.features, trained=())
        self._head = Head(scaled, counts, prior and prior.scaled(_SCALE))
        # A species that only the fleet has seen keeps the backbone's probability.
        self._outcomes = np.array([*map(backbone.species.index, self._head.species), -1])
        self._is_empty, self._empty = self._outcomes == backbone.empty, backbone.empty
        ours, theirs = self._head.held_out, backbone.held_out
        self.share, self.held_out = _USUAL_SHARE, theirs
        if ours is None or theirs is None:
            return
        rows = {example.image: row for row, example in enumerate(ours.examples)}
        theirs = theirs.of_labels({e.label for e in theirs.examples if keys[e.image] in rows})
        logs = ours.log_probabilities[[rows[keys[each.image]] for each in theirs.examples]]
        is_own = np.array([keys[each.image] == each.image for each in theirs.examples], bool)
        pool, events = partial(self._pooled, theirs.log_probabilities, logs, is_own), theirs.events
        importance = event_weights(events) * ~np.isin(events, list(labelled.trained))

        def loss(share: float) -> float:
            likelihood = importance @ pool(share)[np.arange(len(events)), theirs.outcomes]
            return float(_PULL / 2 * (share - _USUAL_SHARE) ** 2 - likelihood)

        self.share = float(min(_SHARES, key=loss))
        self.held_out = replace(theirs, log_probabilities=pool(self.share))

    def second_look(self, first: Posterior, key: KeyFrame) -> tuple[Posterior, bool]:
        """The pooled posterior, and whether the two heads name different species."""
        own = self._head.posterior(
            _SCALE * key.features, [_SCALE * e for e in key.earlier], key.box
        )
        logs = first.log_probabilities[None], own.log_probabilities[None]
        (pooled,) = self._pooled(*logs, np.array([key.is_own]), self.share)
        named = {first.log_probabilities[:-1].argmax(), self._outcomes[logs[1][0, :-1].argmax()]}
        is_about_it = key.is_own or self._empty not in named
        disputed = self.share > 0 and is_about_it and len(named) > 1
        has_say = self.share >= 0.5 and is_about_it and first.novel is not None
        judge = own if has_say else first
        return replace(
            first, log_probabilities=pooled, novel=judge.novel, unlike=judge.unlike
        ), disputed

    def _pooled(
        self, backbone: Floats, teacher: Floats, is_own: NDArray[np.bool_], share: float
    ) -> Floats:
        """A row for each frame. Another frame says what is about, but not whether it is in view."""
        pooled, shared = backbone.copy(), backbone[:, self._outcomes]
        is_left = np.outer(~is_own, self._is_empty)
        mass = np.logaddexp.reduce(np.where(is_left, -np.inf, shared), axis=1, keepdims=True)
        mixed = np.where(is_left, -np.inf, (1 - share) * shared + share * teacher)
        pooled[:, self._outcomes] = np.where(is_left, shared, mass + log_softmax(mixed))
        return pooled
