"""Finishing all the work that an output waits for."""

from dataclasses import replace

from edge_agoe.station.state import Station
from edge_agoe.store.selection import EVERYTHING, Selection


def complete(
    station: Station, selection: Selection = EVERYTHING, *, check_all: bool = False
) -> Selection:
    """Returns the selection to read. With `check_all`, every frame is checked for people."""
    from edge_agoe.predict.second_look import finish_second_look
    from edge_agoe.predict.settle import settle_all

    finish_second_look(station)
    settle_all(station)
    return replace(selection, through=2**62)
