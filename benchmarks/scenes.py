"""Later frames come as cards with no name, all at one path. Which deployment is suggested?"""

import io
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from benchmarks.report import Report, table
from edge_agoe.ingest.folders import image_files
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.ingest.scene_matching import SceneMatcher
from edge_agoe.labelling.dataset import Dataset
from edge_agoe.progress import in_batches
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station
from edge_agoe.survey import deployment_edits
from edge_agoe.vision.decode import capture_time

CARD_EVENTS = 10
OUTCOMES = "Cards", "Rightly suggested", "Wrongly suggested", "Not suggested", "Assigned unasked"

_PICTURED = 16


@dataclass(frozen=True)
class Card:
    row: str  # of the table
    camera: str
    frames: Sequence[Path]


def deal_cards(datasets: Sequence[Dataset], settings: Settings) -> Report:
    """Each folder is a camera, whose first card is named. Every second camera has no such card."""
    known, later = list[Card](), list[Card]()
    for dataset in datasets:
        for number, (camera, cards) in enumerate(_cameras(dataset, settings.event_gap_seconds)):
            if number % 2:
                later.append(Card(f"{dataset.root.name}, a new camera", camera, cards[-1]))
            else:
                known.append(Card("", camera, cards[0]))
                later += [Card(dataset.root.name, camera, frames) for frames in cards[1:]]
    counts, wrong = defaultdict[str, Counter[str]](Counter), []
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-scenes-") as scratch,
        open_station(Path(scratch, "state"), settings, create=True) as station,
    ):
        initialise(station)
        store, slot = station.store, Path(scratch, "card")
        for card in known:
            deployment_edits.add(store, card.camera, {})
        for card in chain(known, later):
            image = _read(station, card, slot)
            now = store.deployments.all()
            own = now[store.deployments.of_image(image)]
            like = now.get(own.suggestion or 0)
            outcome = (
                4 if not own.is_unassigned else 3 if not like else 1 + (like.name != card.camera)
            )
            counts[card.row].update([OUTCOMES[0], OUTCOMES[outcome]])
            if card.row and like and outcome == 2:
                other = store.cards.scene_frames(deployment=like.id)[-1]
                wrong.append(
                    {card.camera: store.copies.of(image), like.name: store.copies.of(other)}
                )
            # The ranger answers for each known camera's card, and its frames join the others.
            if own.is_unassigned and any(each.name == card.camera for each in now.values()):
                deployment_edits.reassign(store, own.name, card.camera)
    rows = {row: {name: [each[name]] for name in OUTCOMES} for row, each in counts.items() if row}
    return Report("scenes", table("", rows, 0), _pairs(wrong[:_PICTURED]))


def _cameras(dataset: Dataset, gap: float) -> Iterator[tuple[str, list[Sequence[Path]]]]:
    """Each with its cards: so many events, or else the two halves of its frames."""
    folders = defaultdict(list)
    for path in dataset.labels:
        if taken := capture_time(path):
            folders[path.parent].append((taken, path))
    for folder, frames in sorted(folders.items()):
        frames.sort()
        events = [[frames[0][1]]]
        for (before, _), (taken, path) in pairwise(frames):
            events += [[]] * ((taken - before).total_seconds() > gap)
            events[-1].append(path)
        paths, half = [path for _, path in frames], len(frames) // 2
        cards: list[Sequence[Path]] = [list(chain(*few)) for few in in_batches(events, CARD_EVENTS)]
        if half:
            name = str(folder.relative_to(dataset.root.parent))
            yield name, cards if len(cards) > 1 else [paths[:half], paths[half:]]


def _read(station: Station, card: Card, slot: Path) -> int:
    """As `watch --once` does. Returns its last image."""
    shutil.rmtree(slot, ignore_errors=True)
    (folder := slot / "DCIM/100MEDIA").mkdir(parents=True)
    for number, path in enumerate(card.frames):
        last = shutil.copyfile(path, folder / f"IMG_{number:04}{path.suffix}")
    Ingester(station).ingest_dataset(slot, list(image_files(slot)), one_camera=False)
    while SceneMatcher(station.store).compare_next():
        pass
    file = station.store.files.at(last)
    assert file
    return file.image


def _pairs(wrong: Sequence[dict[str, bytes]]) -> Figure:
    """So that a reader can see whether two folders are one real camera."""
    figure = Figure(figsize=(16, 2 * len(wrong) // 4 + 3), layout="constrained")
    figure.suptitle(f"{len(wrong)} cards, each beside the camera that was wrongly suggested")
    for number, pair in enumerate(wrong):
        for side, (camera, copy) in enumerate(pair.items()):
            panel = figure.add_subplot((len(wrong) + 3) // 4, 8, 2 * number + side + 1)
            panel.imshow(Image.open(io.BytesIO(copy)))
            panel.set(title=camera, xticks=[], yticks=[])
    return figure
