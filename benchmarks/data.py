"""A data set: any folder of classes, or a camera's images with a `labels.csv`."""

import logging
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.ingest.folders import image_files
from edge_agoe.labelling.dataset import SHEET, read_dataset
from edge_agoe.online.ridge import Integers
from edge_agoe.records.names import as_text
from edge_agoe.replay.protocol import ROUND_FRAMES, into_rounds
from edge_agoe.station.settings import Settings
from edge_agoe.vision.decode import Frame, decode

log = logging.getLogger(__name__)

LEAST_IMAGES = 80


@dataclass(frozen=True)
class Data:
    """What is dated is in time order, and the rest is shuffled. Only a camera's share events."""

    name: str
    targets: Integers
    classes: list[str]
    events: Integers
    is_camera: bool
    is_dated: bool


@dataclass(frozen=True)
class Pictures(Data):
    copies: list[bytes]


def read_pictures(folder: Path, most: int) -> Pictures:
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Unpack an archive first.")
    is_camera = any(path.name.lower() == SHEET for path in folder.iterdir())
    labels = _camera(folder) if is_camera else _class_folders(folder)
    frames, names = [], []
    for path, name in labels[:most]:
        if isinstance(frame := decode(path.read_bytes()), Frame):
            frames.append(frame)
            names.append(name)
        else:
            log.warning("%s is left out. %s", as_text(path), frame.cause)
    classes, targets = np.unique(names, return_inverse=True)
    if len(classes) < 2 or len(frames) < LEAST_IMAGES:
        raise Refusal(
            f"{folder} has {len(frames)} images of {len(classes)} classes. It needs {LEAST_IMAGES} "
            f"of two or more, each in a folder named for its class or listed in a {SHEET}."
        )
    events = _events(frames) if is_camera else np.arange(len(frames))
    copies = [frame.small_copy for frame in frames]
    name = as_text(folder.resolve().name)
    return Pictures(name, targets, classes.tolist(), events, is_camera, is_camera, copies)


def event_rounds(events: Integers) -> list[Integers]:
    """The places of the frames in each round of the replay protocol."""
    cuts = [0]
    for start in (np.flatnonzero(np.diff(events)) + 1).tolist():
        if start - cuts[-1] >= ROUND_FRAMES:
            cuts.append(start)
    return np.split(np.arange(len(events)), cuts[1:])


def _class_folders(folder: Path) -> list[tuple[Path, str]]:
    """The class is the folder that holds the file, so `train/cat` and `test/cat` are pooled."""
    paths = sorted(path for path in image_files(folder) if path.parent != folder)
    order = np.random.default_rng(0).permutation(len(paths))
    return [(paths[place], as_text(paths[place].parent.name)) for place in order]


def _camera(folder: Path) -> list[tuple[Path, str]]:
    labels = read_dataset(folder).labels
    rounds = into_rounds(list(labels), Settings().event_gap_seconds, shuffle_undated=False)
    in_order = [path for paths in rounds for path in paths if len(labels[path]) == 1]
    return [(path, species) for path in in_order for species in labels[path]]


def _events(frames: list[Frame]) -> Integers:
    starts = [
        not (before and time) or (time - before).total_seconds() > Settings().event_gap_seconds
        for before, time in pairwise(frame.capture.taken for frame in frames)
    ]
    return np.cumsum([0, *starts])
