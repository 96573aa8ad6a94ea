"""Finishing all the work that an output waits for."""

from dataclasses import replace

from edge_agoe.errors import Refusal
from edge_agoe.station.state import Station
from edge_agoe.station.storage import full_disk
from edge_agoe.store.selection import EVERYTHING, Selection


def complete(
    station: Station, selection: Selection = EVERYTHING, *, check_all: bool = False
) -> Selection:
    """Returns the selection to read, which leaves out the images that come meanwhile.

    With `check_all`, every frame is checked for people. A daemon may be doing the same work.
    """
    through = station.store.images.latest()
    is_due = is_unfinished(station, through, check_all=check_all)
    while is_due:
        try:
            if message := full_disk(station.folder):
                raise Refusal(message)
            from edge_agoe.predict.settle import settle_all  # a current station needs no numpy

            finish_evidence(station, check_all=check_all)
            settle_all(station)
        except (ImportError, OSError, Refusal) as cause:
            raise Refusal(
                f"The predictions are not finished, and cannot be. {cause} Meanwhile, `edge-agoe "
                "export --labels-only` saves the labels."
            ) from cause
        is_due = _awaits_second_look(station, through, check_all)
    return replace(selection, through=through)


def is_unfinished(station: Station, through: int, *, check_all: bool = False) -> bool:
    has_rest = station.store.predictions.count_outdated() or station.store.detections.count_unseen()
    return bool(has_rest) or _awaits_second_look(station, through, check_all)


def _awaits_second_look(station: Station, through: int, check_all: bool) -> bool:
    table = station.store.second_look
    return table.is_due(check_all=check_all or station.people.hide, through=through)


def finish_evidence(station: Station, *, check_all: bool = False) -> None:
    """Run the detector and the second look on all that they have yet to see."""
    from edge_agoe.predict.detector import Backfill, DetectorLoader
    from edge_agoe.predict.second_look import finish_second_look

    table = station.store.detections
    if table.count_unseen() or (table.detector() and table.views() == 1):
        Backfill(station.store, DetectorLoader(station)).finish()
        if failure := table.failure.get():
            raise Refusal(failure)
    finish_second_look(station, check_all=check_all)
