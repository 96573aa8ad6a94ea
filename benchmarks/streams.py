"""Streams of rounds, and the protocol: predict a round, then learn from its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.contenders.contender import Contender
from benchmarks.data import event_rounds
from benchmarks.offline import Task
from benchmarks.shifts import SHIFTS, priors
from edge_agoe.online.ridge import Integers
from edge_agoe.records.examples import Example, balanced_sample
from edge_agoe.station.settings import Settings

CAMERA, DATED = "camera", "dated"
# The first prior falls by this factor from the first class to the last. The second is its mirror.
IMBALANCE = 25
_BATCH, _FRESH = 32, 12  # on a camera


@dataclass(frozen=True)
class Round:
    """Places among the task's samples."""

    frames: Integers
    batches: Sequence[Integers]  # to learn from, the same for every contender
    memory: Integers | None = None  # what a camera's head is refitted on


def shifts_of(task: Task) -> tuple[str, ...]:
    return (CAMERA if task.data.is_camera else DATED,) if task.data.is_dated else SHIFTS


def stream(task: Task, shift: str, seed: int) -> list[Round]:
    random = np.random.default_rng(seed)
    if shift == DATED:
        rounds = np.array_split(np.arange(task.offline, len(task.samples)), task.scale.rounds)
        return [Round(r, np.array_split(random.permutation(r), task.scale.steps)) for r in rounds]
    return _camera(task, random) if shift == CAMERA else _shifted(task, shift, random)


def play(contender: Contender, task: Task, rounds: Sequence[Round]) -> list[int]:
    """The number of mistakes in each round."""
    samples, network, mistakes = task.samples, contender.network, []
    embedded: dict[int, torch.Tensor] = {}
    for number, each in enumerate(rounds):
        guesses = contender.predict(samples.maps[each.frames]).argmax(dim=1)
        mistakes.append(int((guesses != samples.targets[each.frames]).sum()))
        for rows in each.batches:
            contender.learn(rows)
        if each.memory is not None and contender.adapts_head:
            if number % Settings().export_rounds == 0:  # as the station does after a candidate
                embedded.clear()
            if new := [row for row in each.memory.tolist() if row not in embedded]:
                embedded |= zip(new, network.embed(samples.maps[new]), strict=True)
            features = torch.stack([embedded[row] for row in each.memory.tolist()])
            network.refit_head(features, samples.targets[each.memory])
    return mistakes


def error(mistakes: Sequence[int], rounds: Sequence[Round]) -> float:
    return 100 * sum(mistakes) / sum(len(each.frames) for each in rounds)


def repeats(rounds: Sequence[Round]) -> int:
    """How many frames had been shown before, because their class ran out."""
    frames = np.concatenate([each.frames for each in rounds])
    return len(frames) - len(np.unique(frames))


def draw_batch(random: np.random.Generator, targets: Integers, fresh: Sequence[int]) -> Integers:
    """Some of the new labels, and a replay in which every species is equally likely."""
    rarity = 1 / np.bincount(targets)[targets]
    new = random.choice(fresh, _FRESH)
    replayed = random.choice(len(targets), _BATCH - _FRESH, p=rarity / rarity.sum())
    return np.concatenate([new, replayed])


def _shifted(task: Task, shift: str, random: np.random.Generator) -> list[Round]:
    scale, targets = task.scale, task.data.targets
    online = task.offline + random.permutation(len(targets) - task.offline)
    pools = [online[targets[online] == each] for each in np.unique(targets[online])]
    first = np.geomspace(IMBALANCE, 1, len(pools))
    first /= first.sum()
    drawn, rounds = np.zeros(len(pools), dtype=int), []
    for prior in priors(shift, first, first[::-1], scale.rounds, random):
        counts = random.multinomial(scale.round_size, prior)
        taken = [
            pool.take(np.arange(start, start + count), mode="wrap")
            for pool, start, count in zip(pools, drawn, counts, strict=True)
        ]
        drawn += counts
        frames = random.permutation(np.concatenate(taken))
        rounds.append(Round(frames, np.array_split(frames, scale.steps)))
    return rounds


def _camera(task: Task, random: np.random.Generator) -> list[Round]:
    """A round is often one species, so batches mix in a replay."""
    targets, rounds = task.data.targets, []
    examples = [
        Example(row, row, f"{random.random()}", 0, str(target), fresh=False)
        for row, target in enumerate(targets)
    ]
    for frames in event_rounds(task.data.events):
        if frames[0] >= task.offline:
            seen = frames[-1] + 1
            batches = [
                draw_batch(random, targets[:seen], frames.tolist()) for _ in range(task.scale.steps)
            ]
            memory = balanced_sample(examples[:seen], task.scale.camera_memory)
            rounds.append(Round(frames, batches, np.array([each.image for each in memory])))
    return rounds
