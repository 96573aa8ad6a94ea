"""Which boxes stand for an image: its label's if that has any, and otherwise the detector's."""

from collections.abc import Sequence

from edge_agoe.models.detector import PRESENT, best_box
from edge_agoe.records.boxes import WHOLE, Box, Detection, Kind
from edge_agoe.records.kinds import ANIMAL, PEOPLE, VEHICLE
from edge_agoe.store import Store


def boxes_of(store: Store, image: int, species: str | None = None) -> Sequence[Detection] | None:
    """The best first, and perhaps only those of one `species`. None if nothing has looked."""
    label = store.labels.current(image)
    given = [name for name in label.boxes if species in (None, name)]
    if not given:
        return store.detections.kept(image)
    boxes = [
        Detection(box, _kind_of(name), "machine" if label.machine else "ranger")
        for name in given
        for box in label.boxes[name]
    ]
    # A ranger who drops every box, and still names an animal, says only that it is in the frame.
    return sorted(boxes, key=lambda each: (-each.box.score, -each.box.area)) or None


def best_box_of(store: Store, image: int, species: str | None = None) -> Box:
    return best_box(boxes_of(store, image, species))


def _kind_of(species: str) -> Kind:
    return "human" if species in PEOPLE else "vehicle" if species == VEHICLE else "animal"


def animal_of(store: Store, image: int) -> Box | None:
    """The best box if it counts as an animal's, or the frame if no detector has seen that."""
    if (kept := store.detections.kept(image)) is None:
        return WHOLE
    is_animal = kept and kept[0].box.score >= PRESENT and kept[0].kind == ANIMAL
    return kept[0].box if is_animal else None
