"""What each piece of the serving model is worth on a frozen backbone, in several orders.

Pieces that are left out: background subtraction and a shorter backbone raise the error. Time of
day, earlier layers' features and an RBF head gain nothing. Mirror averaging gains a point for twice
the inference.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.data import Pictures, event_rounds
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.labelling.dataset import PRETRAINED_SIZE
from edge_agoe.models.backbone import Backbone
from edge_agoe.models.conversion import to_onnx
from edge_agoe.models.heads.head import Head, Labelled
from edge_agoe.models.heads.prior_tracker import PriorTracker
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.models.weights import read_weights
from edge_agoe.online.ridge import Floats, Integers, fit_ridge
from edge_agoe.predict.prior import RECENT_FRAMES
from edge_agoe.records.examples import Example
from edge_agoe.records.prediction import CONTEXT_FRAMES, Sighting
from edge_agoe.replay.protocol import offline_stage

log = logging.getLogger(__name__)


def weigh_leads(pictures: Pictures, weights: Path, scale: Scale) -> Report:
    start = read_weights(weights)
    sizes = [scale.input_size] if scale.input_size else [PRETRAINED_SIZE, start.manifest.input_size]
    embeddings = {}
    for size in sizes:
        log.info("Embedding %d images at %d pixels.", len(pictures.copies), size)
        backbone = Backbone(replace(start.manifest, input_size=size), start.tensors)
        embeddings[size] = np.array(OnnxEncoder(to_onnx(backbone)).embed(pictures.copies))
    errors: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for column, (rounds, labelled) in _streams(pictures, scale).items():
        log.info("Playing the stream: %s.", column)
        for name, error in _play(pictures, embeddings, rounds, labelled).items():
            errors[name][column] = [error]
    figure, (panel,) = panels(1)
    for name, row in errors.items():
        panel.plot(list(row), [values[0] for values in row.values()], "o", label=name)
    panel.set(ylabel="Error, %")
    panel.legend(fontsize="small")
    return Report(
        f"leads-{pictures.name}", table(f"{pictures.name}, error in %", errors, 1), figure
    )


def _streams(pictures: Pictures, scale: Scale) -> dict[str, tuple[list[Integers], int]]:
    """Rounds of frames, and how many of the rounds get labels. Events stay whole in any order."""
    events = pictures.events
    if not pictures.is_camera:
        rounds = np.array_split(events, max(2, len(events) // scale.round_size))
        return {"shuffled": (rounds, len(rounds))}
    ranks = {
        "forward": events,
        "reversed": -events,
        "shuffled": np.random.default_rng(0).permutation(events[-1] + 1)[events],
    }
    streams = {}
    for name, rank in ranks.items():
        order = np.argsort(rank, kind="stable")
        rounds = [order[places] for places in event_rounds(events[order])]
        streams[name] = rounds, len(rounds)
        streams[f"{name}, labels stop halfway"] = rounds, len(rounds) // 2
    return streams


def _play(
    pictures: Pictures, embeddings: dict[int, Floats], rounds: Sequence[Integers], labelled: int
) -> dict[str, float]:
    names, targets, events = pictures.classes, pictures.targets, pictures.events
    # The station's own rule: thumbnails stay at the size that the weights were trained at.
    own = embeddings[max(embeddings) if pictures.is_camera else min(embeddings)]
    offline = offline_stage(len(rounds))
    guesses: dict[str, list[str]] = defaultdict(list)
    for number, frames in enumerate(rounds[offline:], offline):
        if number <= max(labelled, offline):
            seen = np.concatenate(rounds[:number])
            ridges = {
                s: fit_ridge(e[seen], targets[seen], len(names)) for s, e in embeddings.items()
            }
            memory = [
                Example(i, i, f"{i}", events[i], names[targets[i]], False, i, pictures.is_camera)
                for i in seen.tolist()
            ]
            head = Head(Labelled(memory, own[seen]), Counter(example.species for example in memory))
            tracker = PriorTracker(head)
            tracker.catch_up(
                Sighting(names[targets[i]], 1, i - int(np.argmax(events == events[i])))
                for i in seen[-RECENT_FRAMES:].tolist()
            )
        for size, ridge in ridges.items():
            best = ridge.logits(embeddings[size][frames]).argmax(axis=1)
            guesses[f"Ridge at {size} pixels"] += [names[place] for place in best]
        for frame in frames:
            before = np.arange(max(0, frame - CONTEXT_FRAMES), frame)
            posterior = head.posterior(
                own[frame], list(own[before[events[before] == events[frame]]])
            )
            alone = replace(head.posterior(own[frame], []), place=posterior.place)
            guesses["Calibrated"].append(head.decide(alone).species)
            guesses["and with the event's earlier frames"].append(head.decide(posterior).species)
            guesses["and with LASU"].append(head.decide(tracker.adjust(posterior)).species)
            tracker.observe(posterior)
    truth = np.array(names)[targets[np.concatenate(rounds[offline:])]]
    return {name: float(100 * np.mean(truth != guessed)) for name, guessed in guesses.items()}
