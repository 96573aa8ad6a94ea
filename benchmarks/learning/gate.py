"""How often the gate promotes a candidate that is no better, and one that is seven points better.

Each model reads a random share of the backbone's features. Two with equal shares differ, but
neither is better but by chance. A trial has one pair, and labelled events in a random order.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np

from benchmarks.report import Results
from edge_agoe.accuracy.comparison import Comparison, ScoredEvent
from edge_agoe.learn.gate import paired
from edge_agoe.models.heads.head import Head
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.heads import labelled_set
from edge_agoe.predict.memory import replay_memory
from edge_agoe.station.state import Station

_SHARES, _OF_A_SHARE = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32), 4
_MOST_EVENTS, _AT_ONCE = 400, 16


def count_promotions(station: Station, trials: int) -> Results:
    store, random = station.store, np.random.default_rng(0)
    memory = replay_memory(store, station.settings.memory_size)
    embeddings = EmbeddingCache(store, station.load_encoder)
    labelled = labelled_set(store, embeddings, store.models.frozen(), memory)
    events, width = {example.event for example in memory}, labelled.features.shape[1]

    def predict(share: float) -> HeldOut:
        kept = np.tile(random.random(width // embeddings.views) < share, embeddings.views)
        features = labelled.features[:, kept] / share**0.5
        head = Head(replace(labelled, features=features), store.labels.species_counts())
        assert head.held_out
        return head.held_out

    def is_promoted(scored: list[ScoredEvent]) -> bool:
        comparison, order = Comparison("", ""), random.permutation(len(scored))[:_MOST_EVENTS]
        for start in range(0, len(order), _AT_ONCE):
            comparison = comparison.after([scored[n] for n in order[start : start + _AT_ONCE]])
            if comparison.is_won:
                return True
        return False

    models = [(share, predict(share)) for share in _SHARES for _ in range(_OF_A_SHARE)]
    kinds: dict[str, list[list[ScoredEvent]]] = {"No better": [], "Six to eight points better": []}
    for (share, candidate), (other_share, serving) in permutations(models, 2):
        gain = 100 * (serving.errors().mean() - candidate.errors().mean())
        for pairs, fits in zip(kinds.values(), (share == other_share, 6 <= gain <= 8), strict=True):
            pairs += [paired(candidate, serving, events)] if fits else []
    return {
        kind: {
            "Promoted, %": [
                100 * sum(is_promoted(pairs[n % len(pairs)]) for n in range(trials)) / trials
            ]
        }
        for kind, pairs in kinds.items()
        if pairs
    }
