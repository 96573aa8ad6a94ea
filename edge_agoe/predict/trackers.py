"""A class prior for each deployment, as a run of deer at one site says nothing of the next."""

from edge_agoe.models.heads.prior_tracker import PriorTracker
from edge_agoe.predict.loader import LoadedModel
from edge_agoe.predict.prior import RECENT_FRAMES
from edge_agoe.store import Store

# Any other is made again from its deployment's latest frames.
KEPT_TRACKERS = 32


class PriorTrackers:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._version: int | None = None
        self._resting: PriorTracker | None = None
        self._kept: dict[int, PriorTracker] = {}  # the one that was used last comes last

    def of(self, loaded: LoadedModel, deployment: int) -> PriorTracker | None:
        if loaded.head_version != self._version:
            head = loaded.classifier.head
            self._version, self._kept = loaded.head_version, {}
            self._resting = PriorTracker(head) if head and head.is_calibrated else None
        if not self._resting:
            return None
        tracker = self._kept.pop(deployment, None) or self._caught_up(self._resting, deployment)
        self._kept = dict([*self._kept.items(), (deployment, tracker)][-KEPT_TRACKERS:])
        return tracker

    def save(self) -> None:
        """Inside a transaction. `status` shows the latest, and a restart goes on from it."""
        if self._kept and self._version is not None:
            deployment, tracker = next(reversed(self._kept.items()))
            self._store.heads.prior_state.set(tracker.state(self._version, deployment))

    def _caught_up(self, resting: PriorTracker, deployment: int) -> PriorTracker:
        tracker, state = resting.copy(), self._store.heads.prior_state.get()
        if state and (state.get("head"), state.get("deployment")) == (self._version, deployment):
            tracker.resume(state)
        else:
            tracker.catch_up(self._store.predictions.recent(deployment, RECENT_FRAMES))
        return tracker
