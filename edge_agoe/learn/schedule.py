"""When a round or a candidate is due, and which events a round may learn from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from edge_agoe.models.model_files import HAS_TORCH
from edge_agoe.predict.memory import replay_memory
from edge_agoe.records.examples import Example
from edge_agoe.station.settings import Settings
from edge_agoe.store import Store

HELD_OUT_SHARE = 0.2
# So many frames that only the teacher has seen start a round, as one label does.
FRAMES_A_LABEL = 4

# A round waits for the labels to grow by this share. A run's work grows with them, and a candidate
# that knows hardly more than the last is not worth it.
_GROWTH = 1 / 16
_MOST_DOUBLINGS = 6
_MOST_FRESH = 96  # labels to a round, unless it needs more
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class DueRound:
    """What it takes up: labels, in whole events, and a number of unlabelled frames."""

    fresh: Sequence[Example]
    frames: int


def is_held_out(event: int) -> bool:
    """Whether no round learns from the event until it has a label, which the gate can then use.

    Multiples of the golden ratio spread the choice evenly, with no period that a camera's or a
    ranger's habits could share. The offset makes the third event the first one held out.
    """
    return (event * _GOLDEN + 0.3) % 1 < HELD_OUT_SHARE


def needs(store: Store, settings: Settings, *, back_off: bool = True) -> tuple[int, int]:
    """The new labels that start a round, and the new unlabelled frames that do.

    With `back_off`, each candidate in a row that no label scored doubles the frames, so that rounds
    which cannot be judged take ever less power.
    """
    ended = [each for each in store.models.since_start() if each.outcome != "shadow"]
    unscored = takewhile(
        lambda e: e.outcome == "refused" and not e.figures.get("events"), ended[::-1]
    )
    doublings = min(len(list(unscored)), _MOST_DOUBLINGS) if back_off else 0
    # A full memory has no more than a quarter that is new.
    grown = min(int(_GROWTH * store.labels.count_learned()), settings.memory_size // 4)
    labels = max(settings.round_labels, grown)
    return labels, FRAMES_A_LABEL * labels << doublings


def next_round(
    store: Store, memory: Sequence[Example], settings: Settings, *, back_off: bool = True
) -> DueRound | None:
    """Much that is new at once makes fewer and larger rounds."""
    labels, frames = needs(store, settings, back_off=back_off)
    fresh, unused = next_labels(memory, labels), store.second_look.frames_since_round.get()
    if not fresh and (unused < frames or not store.second_look.teacher()):
        return None
    return DueRound(fresh, min(unused, max(frames, unused // 2)))


def next_labels(memory: Sequence[Example], needed: int) -> list[Example]:
    """Empty if there are too few that are fresh."""
    fresh = sorted((example for example in memory if example.fresh), key=lambda e: e.event)
    if len(fresh) < needed or len({each.species for each in memory}) < 2:
        return []
    enough = max(needed, len(fresh) // 8)
    taken: list[Example] = []
    for _, event in groupby(fresh, key=lambda example: example.event):
        taken += event
        if len(taken) >= enough:
            break
    return taken[: max(needed, _MOST_FRESH)]


def rounds_since_candidate(store: Store) -> int:
    return store.rounds.count(after=store.models.start_of_run())


def candidate_due(store: Store, settings: Settings) -> bool:
    return rounds_since_candidate(store) >= settings.export_rounds


def learning_due(store: Store, settings: Settings) -> bool:
    if not HAS_TORCH:
        return False
    return candidate_due(store, settings) or bool(
        next_round(store, replay_memory(store, settings.memory_size), settings)
    )
