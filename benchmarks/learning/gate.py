"""How often the gate promotes a candidate that differs from the serving model, but is no better."""

from dataclasses import replace

import numpy as np

from benchmarks.report import Results
from edge_agoe.learn.gate import is_better
from edge_agoe.learn.schedule import HELD_OUT_SHARE
from edge_agoe.learn.validation import Score
from edge_agoe.models.heads.head import Head, Labelled
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.heads import labelled_set
from edge_agoe.predict.memory import replay_memory
from edge_agoe.station.state import Station

_KEPT = 0.25  # of the features
_MOST_EVENTS = 60


def count_false_promotions(station: Station, trials: int) -> Results:
    """Each of the two models reads a random quarter of the backbone's features.

    Each trial has a new pair, on some events drawn at random, of which a fifth is judged.
    """
    store, random = station.store, np.random.default_rng(0)
    memory = replay_memory(store, station.settings.memory_size)
    embeddings = EmbeddingCache(store, station.load_encoder)
    everything = labelled_set(store, embeddings, store.models.frozen(), memory)
    events, width = sorted({example.event for example in memory}), everything.features.shape[1]

    def predict(labelled: Labelled) -> HeldOut:
        kept = random.random(width // embeddings.views) < _KEPT
        features = labelled.features[:, np.tile(kept, embeddings.views)] / _KEPT**0.5
        held_out = Head(
            replace(labelled, features=features), store.labels.species_counts()
        ).held_out
        assert held_out
        return held_out.of_labels({e.label for e in memory if e.event not in labelled.trained})

    outcomes = []
    for _ in range(trials):
        drawn = random.permutation(events)[:_MOST_EVENTS].tolist()
        labelled = everything.rows([row for row, each in enumerate(memory) if each.event in drawn])
        labelled = replace(labelled, trained=drawn[round(HELD_OUT_SHARE * len(drawn)) :])
        candidate, serving = predict(labelled), predict(labelled)
        outcomes.append((is_better(candidate, serving), Score.of(candidate) < Score.of(serving)))
    gate, lowest = 100 * np.mean(outcomes, axis=0)
    return {"The gate": {"Promoted, %": [gate]}, "The lowest error wins": {"Promoted, %": [lowest]}}
