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

_MOST_DOUBLINGS = 6
_MOST_FRESH = 96  # labels to a round, until refusals have raised the need above that
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class DueRound:
    """What it takes up: labels, in whole events, and a number of unlabelled frames."""

    fresh: Sequence[Example]
    frames: int


def is_held_out(event: int) -> bool:
    """Whether the event is kept from the backbone's training, for the gate to judge on.

    Multiples of the golden ratio spread the choice evenly, with no period that a camera's or a
    ranger's habits could share. The offset makes the third event the first one held out.
    """
    return (event * _GOLDEN + 0.3) % 1 < HELD_OUT_SHARE


def trainable(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if not is_held_out(example.event)]


def needs(store: Store, settings: Settings, *, back_off: bool = True) -> tuple[int, int]:
    """The new labels that start a round, and the new unlabelled frames that do.

    With `back_off`, each refusal in a row doubles them, so that rounds which do not pay take ever
    less power. One for want of labels to judge by doubles only the frames.
    """
    verdicts = [d for d in store.models.since_start() if d.candidate or d.outcome == "refused"]
    lost = list(takewhile(lambda each: back_off and each.outcome != "promoted", reversed(verdicts)))
    judged = sum("serving" in each.figures for each in lost)
    labels, frames = (settings.round_labels << min(n, _MOST_DOUBLINGS) for n in (judged, len(lost)))
    most = max(settings.round_labels, settings.memory_size // 4)  # a full memory has no more new
    return min(labels, most), FRAMES_A_LABEL * frames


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
    if len(fresh) < needed or len({each.species for each in trainable(memory)}) < 2:
        return []
    enough = max(needed, len(fresh) // 8)
    taken: list[Example] = []
    for _, event in groupby(fresh, key=lambda example: example.event):
        taken += event
        if len(taken) >= enough:
            break
    return taken[: max(needed, _MOST_FRESH)]


def rounds_since_candidate(store: Store) -> int:
    return store.rounds.count(after=store.models.last_judged_round())


def candidate_due(store: Store, settings: Settings) -> bool:
    return rounds_since_candidate(store) >= settings.export_rounds


def learning_due(store: Store, settings: Settings) -> bool:
    if not HAS_TORCH:
        return False
    return candidate_due(store, settings) or bool(
        next_round(store, replay_memory(store, settings.memory_size), settings)
    )
