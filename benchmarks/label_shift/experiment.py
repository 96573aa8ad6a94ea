"""From a uniform prior to all of the first class, ten unlabelled samples a round.

The classifier is the offline network, with a held-out set a quarter of its training size. The
supplement trains on over ten times as many images. Fixed never adapts, and Oracle knows the prior.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.label_shift.descending import Atlas, Uogd
from benchmarks.label_shift.reweighting import Fixed, FlhFtl, Ftfwh, Fth, Rogd
from benchmarks.offline import Task
from benchmarks.report import Report, curves, table
from benchmarks.search import best_rate
from benchmarks.shifts import SHIFTS, priors
from edge_agoe.errors import Refusal
from edge_agoe.online.lasu import Lasu
from edge_agoe.online.ridge import Floats, Integers, log_softmax

log = logging.getLogger(__name__)

ROUND_SIZE = 10
BASELINES: dict[str, type[Fixed]] = {
    "Fixed": Fixed,
    "Oracle": Fixed,
    "FTH": Fth,
    "FTFWH": Ftfwh,
    "FLH-FTL": FlhFtl,
    "ROGD": Rogd,
    "UOGD": Uogd,
    "ATLAS": Atlas,
}
SEARCHED = ("FLH-FTL", "ROGD", "UOGD", "ATLAS")


@dataclass(frozen=True)
class Stream:
    priors: Floats
    logits: Floats  # rounds × samples × classes
    targets: Integers


def follow_shifts(task: Task) -> Report:
    """A baseline's rate is searched for each shift, on its first stream. LASU is not tuned."""
    if task.data.is_camera:
        raise Refusal("This needs a folder of classes. `leads` measures LASU on a camera.")
    scale, network = task.scale, task.network
    logits = network.logits(network.embed(task.samples.maps[task.offline :])).double().numpy()
    targets, split = task.data.targets[task.offline :], task.offline // 4  # the paper's 4:1
    logits /= fit_temperature(logits[:split], targets[:split])  # for every method alike
    given = logits[:split], targets[:split]

    def run(name: str, stream: Stream, rate: float = 1) -> Floats:
        if name == "LASU":
            return _mistakes(Lasu(*given, horizon=scale.lasu_rounds), stream)
        baseline = BASELINES[name](*given, scale.lasu_rounds, rate)
        tell = partial(setattr, baseline, "prior") if name == "Oracle" else None
        return _mistakes(baseline, stream, tell)

    def mean_error(name: str, stream: Stream, rate: float) -> float:
        return float(run(name, stream, rate).mean())

    errors: dict[str, dict[str, list[float]]] = defaultdict(dict)
    so_far: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for shift in SHIFTS:
        streams = [
            _stream(logits[split:], targets[split:], shift, scale.lasu_rounds, seed)
            for seed in range(scale.seeds)
        ]
        for name in [*BASELINES, "LASU"]:
            longest = scale.longest_search if name in SEARCHED else 0
            rate = best_rate(partial(mean_error, name, streams[0]), 1, longest)
            runs = np.array([run(name, stream, rate) for stream in streams])
            errors[name][shift] = runs.mean(axis=1).tolist()
            so_far[shift][name] = (runs.mean(0).cumsum() / np.arange(1, runs.shape[1] + 1)).tolist()
            log.info("%s, %s, rate × %.3g: %.2f%%.", name, shift, rate, runs.mean())
    text = table(f"{task.data.name}, error in %", errors)
    return Report(f"lasu-{task.data.name}", text, curves(so_far, ours="LASU"))


def fit_temperature(logits: Floats, targets: Integers) -> float:
    """The divisor of the logits under which these labels are likeliest."""
    temperatures = np.geomspace(1 / 8, 8, 201)
    likelihoods = [
        log_softmax(logits / t)[np.arange(len(targets)), targets].sum() for t in temperatures
    ]
    return float(temperatures[np.argmax(likelihoods)])


def _stream(logits: Floats, targets: Integers, shift: str, rounds: int, seed: int) -> Stream:
    random, counts = np.random.default_rng(seed), np.bincount(targets, minlength=logits.shape[1])
    uniform, first = (counts > 0) / np.count_nonzero(counts), np.eye(len(counts))[targets.min()]
    mixed = priors(shift, uniform, first, rounds, random)
    rows = np.array(
        [random.choice(len(targets), ROUND_SIZE, p=q[targets] / counts[targets]) for q in mixed]
    )
    return Stream(mixed, logits[rows], targets[rows])


def _mistakes(
    method: Fixed | Lasu, stream: Stream, tell: Callable[[Floats], None] | None = None
) -> Floats:
    """Per cent in each round. A round is predicted before anything is learned from it."""
    wrong = []
    for prior, logits, targets in zip(stream.priors, stream.logits, stream.targets, strict=True):
        if tell:
            tell(prior)
        wrong.append(100 * np.mean(method.adapt(logits).argmax(axis=1) != targets))
        method.observe(logits)
    return np.array(wrong)
