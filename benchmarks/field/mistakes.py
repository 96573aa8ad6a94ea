"""The replay protocol with a ranger who errs: one round all wrong, or a tenth wrong throughout."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.fleet.warm import in_time_order
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import Species, label_images, undo
from edge_agoe.labelling.dataset import Dataset, ingest
from edge_agoe.learn.trainer import Trainer
from edge_agoe.maintenance.backup import back_up
from edge_agoe.maintenance.restore import restore
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.replay.protocol import offline_stage
from edge_agoe.replay.stream import Baseline
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station, open_station

log = logging.getLogger(__name__)

WRONG_SHARE = 0.1
PARTS = "round", "tenth"

Rows = dict[str, list[bool]]


def try_mistakes(dataset: Dataset, weights: Path, scale: Scale, parts: Sequence[str]) -> Report:
    settings = Settings(
        weights=str(weights), detector="none", teacher="none", input_size=scale.input_size
    )
    rows: Rows = {}
    with tempfile.TemporaryDirectory(prefix="edge-agoe-mistakes-") as scratch:
        if "round" in parts:
            rows |= _one_round_wrong(dataset, settings, Path(scratch))
        if "tenth" in parts:
            with _stream(Path(scratch, "tenth"), settings, dataset, WRONG_SHARE) as stream:
                stream.play(stream.rounds[stream.offline :], WRONG_SHARE)
            rows["A tenth wrong: the station"] = stream.errors
            rows["A tenth wrong: frozen + ridge"] = stream.ridge_errors
    figure, (panel,) = panels(1)
    for name, errors in rows.items():
        panel.plot(np.arange(-len(errors), 0), np.cumsum(errors), label=name)
    panel.set(xlabel="Frames before the end", ylabel="Errors so far")
    panel.legend()
    results = {
        name: {"Error, %": [100 * float(np.mean(errors))], "Frames": [float(len(errors))]}
        for name, errors in rows.items()
    }
    return Report("mistakes", table("", results, 1), figure)


def _one_round_wrong(dataset: Dataset, settings: Settings, scratch: Path) -> Rows:
    """It comes halfway, and stands through a candidate. The two runs share all that came before."""
    with _stream(scratch / "clean", settings, dataset, 0) as clean:
        scored = clean.rounds[clean.offline :]
        wrong = len(scored) // 2
        undone = wrong + settings.export_rounds + 1
        clean.play(scored[:wrong])
        restore(
            back_up(clean.station.store, clean.station.folder, scratch / "backup"),
            scratch / "erring",
        )
        clean.play(scored[wrong:])
    with open_station(scratch / "erring", settings) as station:
        erring = _Stream(station, dataset)
        erring.play(scored[wrong : wrong + 1], 1)
        change, start = station.store.labels.changes()[-1].id, len(erring.errors)
        erring.play(scored[wrong + 1 : undone])
        undo(station.store, change)
        end = len(erring.errors)
        erring.play(scored[undone:])
    alike = clean.errors[-len(erring.errors) :]
    return {
        "Clean: the station": clean.errors,
        "Clean: frozen + ridge": clean.ridge_errors,
        "While a wrong round stands": erring.errors[start:end],
        "The clean run, on those frames": alike[start:end],
        "After it is undone": erring.errors[end:],
        "The clean run, on these": alike[end:],
    }


@contextmanager
def _stream(folder: Path, settings: Settings, data: Dataset, share: float) -> Iterator["_Stream"]:
    """A new station, after its offline stage."""
    with open_station(folder, settings, create=True) as station:
        initialise(station, data.input_size())
        stream = _Stream(station, data)
        first = [path for paths in stream.rounds[: stream.offline] for path in paths]
        stream.teach(ingest(station.store, stream.ingester, data, first), share)
        yield stream


class _Stream:
    def __init__(self, station: Station, dataset: Dataset) -> None:
        self.station, self._dataset = station, dataset
        self.rounds = in_time_order(dataset)
        self.offline = offline_stage(len(self.rounds))
        self.ingester, self._trainer = Ingester(station), Trainer(station)
        self._embeddings = EmbeddingCache(station.store, station.load_encoder)
        self._random = Random(0)
        self.errors: list[bool] = []
        self.ridge_errors: list[bool] = []

    def play(self, rounds: Sequence[Sequence[Path]], share: float = 0) -> None:
        store = self.station.store
        for paths in rounds:
            truth = ingest(store, self.ingester, self._dataset, paths)
            baseline = Baseline(self._embeddings, store.models.frozen(), store.labels.examples())
            ridge = baseline.guesses(list(truth))
            self.errors += (store.predictions.first(i).species not in truth[i] for i in truth)
            self.ridge_errors += (g not in s for g, s in zip(ridge, truth.values(), strict=True))
            log.info("%d frames: error %.1f%%.", len(self.errors), 100 * np.mean(self.errors))
            self.teach(truth, share)

    def teach(self, truth: Mapping[int, Species], share: float) -> None:
        """A wrong label is any other species that has been seen so far."""
        store, random = self.station.store, self._random
        known = set(store.labels.species_counts()).union(*truth.values())
        labels = {
            image: frozenset([random.choice(sorted(known - species))])
            if random.random() < share and known - species
            else species
            for image, species in truth.items()
        }
        label_images(store, labels, "benchmark")
        self._trainer.catch_up()
