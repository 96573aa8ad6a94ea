"""Which boxes stand for an image: its label's if that has any, and otherwise the detector's."""

from collections.abc import Sequence

from edge_agoe.models.detector import best_box
from edge_agoe.records.boxes import Box, Detection
from edge_agoe.store import Store


def boxes_of(store: Store, image: int, species: str | None = None) -> Sequence[Detection] | None:
    """The best first, and perhaps only those of one `species`. None if nothing has looked."""
    label = store.labels.current(image)
    given = [boxes for name, boxes in label.boxes.items() if species in (None, name)]
    if not given:
        return store.detections.kept(image)
    boxes = sorted((box for each in given for box in each), key=lambda b: (-b.score, -b.area))
    # A ranger who drops every box, and still names an animal, says only that it is in the frame.
    return [Detection(b, source="machine" if label.machine else "ranger") for b in boxes] or None


def best_box_of(store: Store, image: int, species: str | None = None) -> Box:
    return best_box(boxes_of(store, image, species))
