"""What each part of AGOE is worth, and what it does to the learners and to the features."""

import logging

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from benchmarks.contenders.agoe import Agoe
from benchmarks.network import Network, Samples
from benchmarks.offline import Task
from benchmarks.report import Report, panels, table
from benchmarks.streams import error, play, shifts_of, stream
from edge_agoe.online.agoe import MAX_PARTS

log = logging.getLogger(__name__)

# λ and the number of learners. Without the ensemble, one learner moves every parameter.
VARIANTS = {
    "Neither part": (0.0, 1),
    "Penalty alone": (0.1, 1),
    "Ensemble alone": (0.0, MAX_PARTS),
    "Both, λ = 0.05": (0.05, MAX_PARTS),
    "Both, λ = 0.1 (AGOE)": (0.1, MAX_PARTS),
    "Both, λ = 0.2": (0.2, MAX_PARTS),
    "Both, λ = 1": (1.0, MAX_PARTS),
}


def ablate(task: Task) -> Report:
    shift = shifts_of(task)[0]
    errors: dict[str, dict[str, list[float]]] = {name: {shift: []} for name in VARIANTS}
    for seed in range(task.scale.seeds):
        rounds = stream(task, shift, seed)
        for name, (penalty, parts) in VARIANTS.items():
            made = error(play(Agoe(task, seed, penalty, parts), task, rounds), rounds)
            errors[name][shift].append(made)
            log.info("%s, seed %d: %.2f%%.", name, seed, made)
    text = table(f"{task.data.name}, error in %", errors)
    return Report(f"ablation-{task.data.name}", text, _look_inside(task, shift))


def _look_inside(task: Task, shift: str) -> Figure:
    """The run stops at four fifths of the stream, so that the frames shown are new to it."""
    rounds, agoe = stream(task, shift, 0), Agoe(task, 0)
    cut = len(rounds) * 4 // 5
    play(agoe, task, rounds[:cut])
    unseen = task.samples[np.concatenate([each.frames for each in rounds[cut:]])]
    figure, (weights, before, after) = panels(3)
    padded = [step + [0.0] * (MAX_PARTS - len(step)) for step in agoe.learner_weights]
    names = [f"Learner {level + 1}" for level in range(MAX_PARTS)]
    weights.stackplot(np.arange(len(padded)), np.transpose(padded), labels=names, step="post")
    weights.set(title="The learners' weights, shortest interval first", xlabel="Step")
    weights.legend(loc="lower left", fontsize="small")
    _scatter(before, "Before", task.network, unseen, task.data.classes)
    _scatter(after, "After", agoe.network, unseen, task.data.classes)
    figure.legend(*after.get_legend_handles_labels(), loc="outside right center")
    return figure


def _scatter(panel: Axes, when: str, network: Network, shown: Samples, names: list[str]) -> None:
    tsne = TSNE(perplexity=min(30, len(shown) / 3), random_state=0)
    points, targets = tsne.fit_transform(network.embed(shown.maps).numpy()), shown.targets.numpy()
    for target in np.unique(targets):
        across, up = points[targets == target].T
        panel.scatter(across, up, s=6, label=names[target])
    panel.set(title=f"{when}: t-SNE of the features", xticks=[], yticks=[])
