"""A station that holds many labels or images, made quickly by repeating a few generated scenes."""

import tempfile
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from random import Random

from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.labelling.changes import Species, label_images
from edge_agoe.labelling.dataset import read_dataset
from edge_agoe.predict.box_revision import BoxReviser
from edge_agoe.predict.detector import DetectorLoader
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.settle import Settler
from edge_agoe.records.boxes import WHOLE
from edge_agoe.records.deployment import Card, Deployment
from edge_agoe.records.prediction import Prediction
from edge_agoe.records.species import UNKNOWN
from edge_agoe.replay.scenes import BURST, write_scenes
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.images import Place
from edge_agoe.vision.decode import Frame, decode
from edge_agoe.vision.exif import Capture

_SCENE_EVENTS = 32
_SAMPLES = 128
_FOLDER_FILES = 1000
_EVENT_FRAMES = 5

Scenes = list[tuple[Frame, Species]]


def labelled_scenes() -> Scenes:
    with tempfile.TemporaryDirectory(prefix="edge-agoe-scenes-") as scratch:
        write_scenes(Path(scratch), _SCENE_EVENTS)
        labels = read_dataset(Path(scratch)).labels
        read = [(decode(path.read_bytes()), species) for path, species in labels.items()]
    return [(frame, species) for frame, species in read if isinstance(frame, Frame)]


def populate(station: Station, scenes: Scenes, count: int, fresh: int) -> None:
    """Bring the labels up to `count`. Only the last `fresh` ones wait for a round."""
    store, labels = station.store, {}
    detector = DetectorLoader(station).refresh()
    found = [detector.detector.detect(frame.small_copy) for frame, _ in scenes] if detector else []
    with store.transaction():
        camera = _camera(store, "scenes")
        for number in range(store.labels.count_images(), count):
            frame, species = scenes[number % len(scenes)]
            place = Place("scenes", f"{number}.jpg", *camera, 3600 * (number // BURST))
            (image,) = store.images.add(sha256(b"%d" % number).hexdigest(), [frame], place)
            labels[image] = species
            store.predictions.put(image, Prediction(UNKNOWN), store.models.serving().id, 0)
            if detector:
                store.detections.put(image, detector.onnx, found[number % len(scenes)])
    label_images(store, labels, "populate")
    BoxReviser(store).finish()
    old = [example.label for example in store.labels.examples()[: count - fresh]]
    with store.transaction():
        store.rounds.add_failure(old, 0, "These stand for the labels of earlier rounds.")
    Settler(station).settle()  # as the daemon has by then


def store_images(station: Station, inbox: Path, count: int, small_copy: bytes = b"") -> None:
    """Every row that an image has, but with empty files, and one small copy for them all."""
    store, settler, random = station.store, Settler(station), Random(0)
    samples = range(1, min(_SAMPLES, store.images.counts().images) + 1)
    predictions, loaded = settler.answers(samples), settler.loader.current
    embeddings = EmbeddingCache(store, station.load_encoder, 1).of(
        loaded.model, [(i, WHOLE) for i in samples]
    )
    with store.transaction():
        camera = _camera(store, str(inbox))
    for first in range(0, count, _FOLDER_FILES):
        folder = inbox / f"DCIM/{100 + first // _FOLDER_FILES}TRAIL"
        folder.mkdir(parents=True)
        with store.transaction():
            for number in range(first, min(first + _FOLDER_FILES, count)):
                (path := folder / f"{number:07}.jpg").touch()
                source, moment = SourceFile.of(inbox, path), 600 * (number // _EVENT_FRAMES)
                assert source
                frame = Frame(
                    small_copy, 4, 3, Capture(datetime(1970, 1, 1) + timedelta(seconds=moment))
                )
                place = Place(str(inbox), path.name, *camera, moment)
                (image,) = store.images.add(sha256(bytes(path)).hexdigest(), [frame], place)
                store.files.add(inbox, path, 0, source.signature, image)
                like = number // _EVENT_FRAMES % len(samples)
                prediction = replace(predictions[like], confidence=random.uniform(0.3, 1))
                store.embeddings.put(loaded.model.id, image, embeddings[like])
                store.predictions.put(image, prediction, loaded.model.id, loaded.head_version)


def _camera(store: Store, folder: str) -> tuple[int, int]:
    """The folder's card and its deployment."""
    for card in store.cards.at(folder, "", 1):
        return card.id, store.cards.deployment_at(card.id, 0) or 0
    card = store.cards.put(Card(0, folder, folder, ""))
    store.cards.mark_compared(card.id)
    return card.id, store.deployments.put(Deployment(state="found", found_in=folder)).id
