"""When a round or a candidate is due, and which labels a round may learn from."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from edge_agoe.inference.examples import Example
from edge_agoe.online.ridge import Integers
from edge_agoe.serving.memory import replay_memory
from edge_agoe.station.settings import Settings
from edge_agoe.store import Store

STEPS = 8
BATCH = 32
FRESH_PER_STEP = 12
HELD_OUT_SHARE = 0.2

_GOLDEN = (math.sqrt(5) - 1) / 2


def is_held_out(event: int) -> bool:
    """Whether the event is kept from the backbone's training, for the gate to judge on.

    Multiples of the golden ratio spread the choice evenly, with no period that a camera's or a
    ranger's habits could share. The offset makes the third event the first one held out.
    """
    return (event * _GOLDEN + 0.3) % 1 < HELD_OUT_SHARE


def trainable(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if not is_held_out(example.event)]


def next_round(memory: Sequence[Example], round_labels: int) -> list[Example]:
    """The fresh labels that the next round takes up, in whole events. Empty if none is due."""
    fresh = sorted((example for example in memory if example.fresh), key=lambda e: e.event)
    if len(fresh) < round_labels or len({each.species for each in trainable(memory)}) < 2:
        return []
    # Many labels at once make larger rounds, up to what a round's steps can draw.
    enough = max(round_labels, len(fresh) // 8)
    taken: list[Example] = []
    for _, event in groupby(fresh, key=lambda example: example.event):
        taken += event
        if len(taken) >= enough:
            break
    return taken[: STEPS * FRESH_PER_STEP]


def draw_batch(random: np.random.Generator, targets: Integers, fresh: Sequence[int]) -> Integers:
    """Some of the new labels, and a replay in which every species is equally likely."""
    new = random.choice(fresh, FRESH_PER_STEP) if fresh else np.empty(0, dtype=np.int64)
    rarity = 1 / np.bincount(targets)[targets]
    replayed = random.choice(len(targets), BATCH - len(new), p=rarity / rarity.sum())
    return np.concatenate([new, replayed])


def rounds_since_candidate(store: Store) -> int:
    return store.rounds.count(after=store.models.last_judged_round())


def candidate_due(store: Store, settings: Settings) -> bool:
    return rounds_since_candidate(store) >= settings.export_rounds


def learning_due(store: Store, settings: Settings) -> bool:
    return candidate_due(store, settings) or bool(
        next_round(replay_memory(store, settings.memory_size), settings.round_labels)
    )
