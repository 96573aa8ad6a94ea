"""AGOE beside its paper's contenders."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from benchmarks.contenders.agem import AGem
from benchmarks.contenders.agoe import Agoe
from benchmarks.contenders.contender import Contender
from benchmarks.contenders.fix import Fix, Skyline
from benchmarks.contenders.hal import Hal
from benchmarks.contenders.iwdan import Iwdan
from benchmarks.contenders.lame import Lame
from benchmarks.contenders.odc import Odc
from benchmarks.contenders.ogd import Ogd
from benchmarks.contenders.ssl import Ssl
from benchmarks.offline import Task
from benchmarks.report import Report, curves, table
from benchmarks.search import best_rate
from benchmarks.streams import error, play, repeats, shifts_of, stream

log = logging.getLogger(__name__)

# With the step size that the search starts from, for those that have one.
CONTENDERS: dict[str, tuple[Callable[..., Contender], float | None]] = {
    "FIX": (Fix, None),
    "Head alone": (Contender, None),
    "OGD": (Ogd, 0.1),
    "A-GEM": (AGem, 0.1),
    "HAL": (Hal, 0.1),
    "IWDAN": (Iwdan, 0.1),
    "SSL": (Ssl, 0.1),
    "LAME": (Lame, 0.3),
    "ODC": (Odc, 0.1),
    "AGOE": (Agoe, None),
    "Skyline": (Skyline, None),
}


def compare(task: Task, names: Sequence[str]) -> Report:
    """Step sizes are searched on the first stream, which is also scored: the rivals' advantage."""
    shifts, seeds = shifts_of(task), range(task.scale.seeds)
    streams = {(shift, seed): stream(task, shift, seed) for shift in shifts for seed in seeds}

    @cache
    def mistakes(name: str, shift: str, seed: int, rate: float | None) -> list[int]:
        kind, rounds = CONTENDERS[name][0], streams[shift, seed]
        made = play(kind(task, seed, rate) if rate else kind(task, seed), task, rounds)
        step = f", step size {rate:.3g}" if rate else ""
        log.info("%s, %s, seed %d%s: %.2f%%.", name, shift, seed, step, error(made, rounds))
        return made

    def first_stream(name: str, rate: float) -> float:
        return sum(mistakes(name, shifts[0], 0, rate))

    errors: dict[str, dict[str, list[float]]] = defaultdict(dict)
    so_far: dict[str, dict[str, list[float]]] = defaultdict(dict)
    rates = []
    for name in names:
        _, start = CONTENDERS[name]
        rate = start and best_rate(partial(first_stream, name), start, task.scale.longest_search)
        rates += [f"{name} {rate:.3g}"] if rate else []
        for shift in shifts:
            runs = [mistakes(name, shift, seed, rate) for seed in seeds]
            errors[name][shift] = [error(run, streams[shift, 0]) for run in runs]
            frames = np.cumsum([len(each.frames) for each in streams[shift, 0]])
            so_far[shift][name] = (100 * np.mean(runs, axis=0).cumsum() / frames).tolist()
    text = (
        f"{table(f'{task.data.name}, error in %', errors)}\n\n"
        f"Step sizes: {', '.join(rates) or 'none'}.\n"
        f"The most frames that a stream showed twice: {max(map(repeats, streams.values()))}."
    )
    return Report(f"contenders-{task.data.name}", text, curves(so_far, ours="AGOE"))
