"""How unlike everything labelled an embedding is."""

import numpy as np

from edge_agoe.online.ridge import Floats, Integers

# This share of ordinary frames is flagged, as far as the labelled ones are ordinary.
FALSE_ALARMS = 0.08
# And this share of a class's are unlike the rest of it. That finds a labelled species' relative.
ATYPICAL = 0.15

_SAME = 1e-4  # a squared distance that rounding alone could give
_DUPLICATE = 1 / 3  # of the usual squared distance
_LEAST_SPREAD = 0.1
_BLOCK = 256  # rows of distances that are held at once


class Novelty:
    """The distance to the nearest labelled embedding, on the scale of the site's own distances.

    That scale is the distance of each labelled frame from the nearest in *another* group, because
    its own burst holds near copies of it. So there must be two groups.
    """

    def __init__(self, labelled: Floats, groups: Integers, classes: Integers) -> None:
        self._labelled = labelled
        self._squares = np.einsum("ij,ij->i", labelled, labelled)
        logs, within = np.empty((2, len(labelled)), labelled.dtype)
        for rows in (slice(start, start + _BLOCK) for start in range(0, len(labelled), _BLOCK)):
            distances = self._squared_distances(labelled[rows])
            distances[groups[rows, None] == groups] = np.inf
            logs[rows] = _log_of_nearest(distances)
            distances[classes[rows, None] != classes] = np.inf
            within[rows] = distances.min(axis=1)
        self._classes = classes
        self._reaches = np.full(classes.max() + 1, np.inf)
        for each in np.unique(classes):
            self._reaches[each] = np.quantile(
                within[classes == each], 1 - ATYPICAL, method="higher"
            )
        self._centre, self._spread = logs.mean(), max(logs.std(), _LEAST_SPREAD)
        self.held_out: Floats = (logs - self._centre) / self._spread
        self.threshold = float(np.quantile(self.held_out, 1 - FALSE_ALARMS))
        self.duplicate_threshold = float(np.log(_DUPLICATE) / self._spread)

    def of(self, features: Floats) -> tuple[float, Integers]:
        """Its score in standard deviations, and the classes that it is unlike.

        Above `threshold`, it is novel. Below `duplicate_threshold`, it is far nearer to a label
        than events are to each other.
        """
        distances = self._squared_distances(features[None])
        score = (_log_of_nearest(distances)[0] - self._centre) / self._spread
        is_near = distances[0] <= self._reaches[self._classes]
        return float(score), np.setdiff1d(self._classes, self._classes[is_near])

    def _squared_distances(self, features: Floats) -> Floats:
        distances: Floats = features @ self._labelled.T
        distances *= -2
        distances += self._squares
        distances += np.einsum("ij,ij->i", features, features)[:, None]
        return distances


def _log_of_nearest(squared_distances: Floats) -> Floats:
    logs: Floats = np.log(np.maximum(squared_distances.min(axis=1), _SAME))
    return logs
