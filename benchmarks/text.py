"""The paper's second experiment: dated texts in time order, on a small text encoder.

The texts are thinned evenly to the rounds' size. The first fifth train the last layer and the head.
SSL's turns move a quarter of a text's words at a time from its start to its end.
"""

import csv
from pathlib import Path

import numpy as np
import torch

from benchmarks.data import Data
from benchmarks.network import Network, Samples
from benchmarks.offline import OFFLINE_SHARE, Task, train
from benchmarks.scale import Scale
from benchmarks.text_encoder import TextEncoder, Trunk
from edge_agoe.errors import Refusal
from edge_agoe.online.prior import smoothed_prior
from edge_agoe.progress import in_batches

_COLUMNS = "date", "text", "label"
_RATE = 3e-4


def prepare(table: Path, encoder: str, scale: Scale) -> Task:
    torch.manual_seed(0)
    texts, labels = _read(table, round(scale.rounds * scale.round_size / (1 - OFFLINE_SHARE)))
    classes, targets = np.unique(labels, return_inverse=True)
    trunk, turns = Trunk(encoder), torch.randint(4, (len(texts),))
    maps, turned = (
        torch.cat([trunk.maps(list(few)) for few in in_batches(each, 64, "Encoded")])
        for each in (texts, list(map(_turned, texts, turns.tolist())))
    )
    samples = Samples(maps, torch.from_numpy(targets), turned, turns)
    network = Network(TextEncoder(trunk.last_layer), trunk.width, len(classes)).eval()
    offline = round(OFFLINE_SHARE * len(texts))
    first = maps[:offline], samples.targets[:offline]
    train(network, network.trained(), network.features, *first, scale.offline_epochs, _RATE)
    network.fitted_prior = smoothed_prior(targets[:offline], len(classes))
    data = Data(table.stem, targets, classes.tolist(), np.arange(len(texts)), False, is_dated=True)
    return Task(data, scale, network, samples, offline)


def _read(table: Path, count: int) -> tuple[list[str], list[str]]:
    with table.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, restval=""))
    if len(rows) < count or not set(_COLUMNS) <= rows[0].keys():
        raise Refusal(f"{table} needs {count} rows, with an ISO `date`, a `text` and a `label`.")
    rows.sort(key=lambda row: row["date"])
    kept = [rows[place * len(rows) // count] for place in range(count)]
    return [row["text"] for row in kept], [row["label"] for row in kept]


def _turned(text: str, quarters: int) -> str:
    words = text.split()
    cut = len(words) * quarters // 4
    return " ".join(words[cut:] + words[:cut])
