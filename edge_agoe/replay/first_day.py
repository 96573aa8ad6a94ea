"""What a station with no labels makes of a labelled folder: its empties, boxes and counts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from edge_agoe.formats.label_files import read_labels
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling import lookup
from edge_agoe.labelling.changes import Species
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.online.calibration import calibration_error
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.records.boxes import Box
from edge_agoe.records.images import ImageRecord
from edge_agoe.records.kinds import EMPTY
from edge_agoe.replay.measures import percent
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.selection import Selection
from edge_agoe.store.taxa import NOT_TAXA
from edge_agoe.vision.crops import with_boxes

BOXES = "boxes.json"

_HIT = 0.5  # the overlap at which a box counts as right
_TILE, _COLUMNS, _TILES = (320, 240), 4, 12


@dataclass(frozen=True)
class FirstDay:
    """In per cent, but for the calibration error. Each is None with nothing to measure it on."""

    animal_events_kept: float | None
    animal_frames_kept: float | None
    empty_frames_dropped: float | None
    calibration_error: float
    top_box: float | None  # these two are among the frames that have a true box
    exact_count: float | None


def play_first_day(station: Station, dataset: Dataset, paths: Sequence[Path]) -> list[FirstDay]:
    """The figures at each frame's arrival, and again once all the frames have been compared."""
    store = station.store
    labels = ingest(store, Ingester(station), dataset, paths)
    boxes = _true_boxes(store, dataset.root)
    at_arrival = _measure(store, labels, boxes)
    settle_all(station)
    return [at_arrival, _measure(store, labels, boxes)]


def species_errors(settler: Settler, labels: Mapping[int, Species]) -> list[float | None]:
    """On the frames with an animal: the station's, and that of guessing the commonest species."""
    animals = {image: truth for image, truth in labels.items() if truth - NOT_TAXA}
    counts = Counter(name for truth in animals.values() for name in truth)
    answers = [each.species for each in settler.answers(list(animals))]
    commonest = [max(sorted(counts), key=counts.__getitem__, default="")] * len(animals)
    return [
        percent(name not in truth for name, truth in zip(guesses, animals.values(), strict=True))
        for guesses in (answers, commonest)
    ]


def _true_boxes(store: Store, root: Path) -> dict[int, list[Box]]:
    """From the folder's boxes.json, if it has one, in any format that `label --from` reads."""
    rows = read_labels(root / BOXES).rows if (root / BOXES).exists() else []
    found, boxes = lookup.find(store, {row.file for row in rows}), dict[int, list[Box]]()
    for row in rows:
        if row.box and len(found[row.file]) == 1:
            boxes.setdefault(found[row.file][0].image, []).append(row.box)
    return boxes


def _measure(
    store: Store, labels: Mapping[int, Species], boxes: Mapping[int, Sequence[Box]]
) -> FirstDay:
    """Of the predictions as they stand. A frame is kept unless it is called empty."""
    records = [
        record for record in store.records.select(Selection(guesses=True)) if record.image in labels
    ]
    shows = {record.image: labels[record.image] != {EMPTY} for record in records}
    kept = {r.image: not (r.prediction and r.prediction.species == EMPTY) for r in records}
    noticed = {record.event for record in records if kept[record.image]}
    confidences = [(r.prediction.confidence if r.prediction else 0) or 0 for r in records]
    right = [kept[image] == shows[image] for image in shows]
    pairs = [(_boxes(record), boxes[record.image]) for record in records if record.image in boxes]
    return FirstDay(
        percent(event in noticed for event in {r.event for r in records if shows[r.image]}),
        percent(kept[image] for image in shows if shows[image]),
        percent(not kept[image] for image in shows if not shows[image]),
        calibration_error(np.array(confidences), np.array(right)),
        percent(
            any(top.overlap(b) >= _HIT for top in ours[:1] for b in true) for ours, true in pairs
        ),
        percent(len(ours) == len(true) for ours, true in pairs),
    )


def contact_sheet(store: Store, settler: Settler, images: Sequence[int]) -> Image.Image:
    """Frames from all through these, as the station sees them now that it has their labels."""
    places = np.linspace(0, len(images) - 1, min(_TILES, len(images))).astype(int)
    shown = [images[place] for place in places]
    (width, height), rows = _TILE, -(-len(shown) // _COLUMNS)
    sheet = Image.new("RGB", (width * _COLUMNS, height * rows))
    for place, (image, now) in enumerate(zip(shown, settler.answers(shown), strict=True)):
        boxes = [(each.box, each.species) for each in now.observations]
        tile = with_boxes(store.copies.of(image), boxes).resize(_TILE)
        sheet.paste(tile, (place % _COLUMNS * width, place // _COLUMNS * height))
    return sheet


def _boxes(record: ImageRecord) -> list[Box]:
    return [box for each in record.best for box in each.boxes]
