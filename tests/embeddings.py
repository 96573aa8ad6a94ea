"""Labelled embeddings of known shape, for the head and the prior tracker."""

from collections import Counter

import numpy as np

from edge_agoe.models.heads.head import Head, Labelled
from edge_agoe.records.examples import Example

SPECIES = ["deer", "empty", "fox"]
BURST = 4


def embed(random, target, noise):
    vector = np.eye(24)[target] + random.normal(0, noise, 24)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def fit_head(random, events=150, noise=0.5, *, dated=True, site=None):
    """Each event is a burst of one species."""
    targets = np.repeat(np.arange(events) % len(SPECIES), BURST)
    memory = [
        Example(i, i, f"{i}", i // BURST, SPECIES[target], False, i, dated)
        for i, target in enumerate(targets)
    ]
    embeddings = np.array([embed(random, target, noise) for target in targets])
    return Head(
        Labelled(memory, embeddings), site or Counter(example.species for example in memory)
    )
