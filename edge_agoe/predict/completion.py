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
    store, through = station.store, station.store.images.latest()

    def awaits_second_look() -> bool:
        return store.second_look.is_due(check_all=check_all or station.people.hide, through=through)

    has_rest = store.predictions.count_outdated() or store.detections.count_unseen()
    is_due = has_rest or awaits_second_look()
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
        is_due = awaits_second_look()
    return replace(selection, through=through)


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
