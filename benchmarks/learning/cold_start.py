"""The answers that a ranger needs from a cold start, with and without the look-alikes."""

from collections.abc import Mapping, Sequence

from benchmarks.report import Results
from edge_agoe.labelling.changes import Species, undo
from edge_agoe.labelling.queue import LabelQueue, Query
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.replay.learning_curve import learning_curve
from edge_agoe.station.state import Station

NEAR_ENOUGH = 5  # points from the error with all the labels


class _NoGroups(LabelQueue):
    def next_group(self) -> dict[int, list[int]]:
        return {}


class _DoubtAlone(_NoGroups):
    def _typical(self) -> Query | None:
        return None


QUEUES = {
    "By doubt alone": _DoubtAlone,
    "One of each kind first": _NoGroups,
    "and groups": LabelQueue,
}


def compare_queues(
    station: Station, truth: Mapping[int, Species], answers: Sequence[int]
) -> Results:
    """The station has no labels, and is left with none."""
    store, rows = station.store, {}
    for name, queue in QUEUES.items():
        *points, everything = learning_curve(store, Settler(station), truth, answers, queue)
        enough = [point for point in points if point.error <= everything.error + NEAR_ENOUGH][:1]
        rows[name] = {f"{point.answers}": [point.error] for point in points} | {
            "All": [everything.error],
            "Answers needed": [float(point.answers) for point in enough],
            "Rows corrected": [float(point.left_out_rows) for point in enough],
        }
        for change in store.labels.changes():
            if not change.undone_at:
                undo(store, change.id)
        settle_all(station)
    return rows
