"""A head's sufficient statistics, as a few made-up samples that can stand in for its labels.

Ridge regression needs only XᵀX and XᵀY, but XᵀX has millions of entries. A sketch is QᵀX and QᵀY
for a few orthonormal columns Q. They span the fit's residuals, so the sketch alone gives the same
head. As far as there is room they then span Y, which keeps XᵀY exact, and the directions in which
XᵀX is largest. Stacking sketches adds their statistics.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_agoe.online.ridge import Equations, Floats, LinearHead, regularised_gram, with_constant
from edge_agoe.online.views import FRAME_WEIGHT, frame_view

RANK = 32  # or the number of classes, if that is more
_POWER_STEPS = 4
_MERGED_AT_ONCE = 16


@dataclass(frozen=True)
class Sketch:
    counts: Mapping[str, int]  # of the labels behind it, in the order of the outputs
    equations: Equations
    views: int = 1  # the embeddings in a row: a frame's, and perhaps a crop's

    @classmethod
    def of(cls, features: Floats, names: Sequence[str], views: int = 1) -> "Sketch":
        counts = dict(sorted(Counter(names).items()))
        onehot = (np.array(names)[:, None] == np.array(list(counts))).astype(float)
        return cls(counts, _compressed(Equations(with_constant(features), onehot), views), views)

    @property
    def width(self) -> int:
        """Of one embedding."""
        return (int(self.equations.design.shape[1]) - 1) // self.views

    def with_views(self, views: int) -> "Sketch":
        """One view becomes two as if no frame had a box. Two become one by dropping the crops."""
        if views == self.views:
            return self
        if views == 1:
            return Sketch(self.counts, _frames_alone(self.equations))
        design = self.equations.design
        design = np.hstack([FRAME_WEIGHT * design[:, :-1], design])
        return Sketch(self.counts, replace(self.equations, design=design), views)

    def renamed(self, names: Sequence[str]) -> "Sketch":
        """With a name for each output. Those that share one are added up."""
        if list(names) == list(self.counts):
            return self
        classes = sorted(set(names))
        into = (np.array(names)[:, None] == np.array(classes)).astype(int)
        counts = dict(zip(classes, (list(self.counts.values()) @ into).tolist(), strict=True))
        outputs = self.equations.outputs @ into
        return replace(self, counts=counts, equations=replace(self.equations, outputs=outputs))

    def scaled(self, factor: float) -> "Sketch":
        """For features that are multiplied by it."""
        design = self.equations.design.copy()
        design[:, :-1] *= factor
        return replace(self, equations=replace(self.equations, design=design))

    def compressed(self) -> "Sketch":
        return replace(self, equations=_compressed(self.equations, self.views))

    def head(self) -> LinearHead:
        return self.equations.head()

    def among(self, classes: Sequence[str]) -> Equations:
        """With an output for each of these classes, which include the sketch's own."""
        outputs = np.zeros((len(self.equations.outputs), len(classes)))
        outputs[:, [classes.index(name) for name in self.counts]] = self.equations.outputs
        return replace(self.equations, outputs=outputs)

    def carried(self, before: Floats, after: Floats) -> "Sketch":
        """For another backbone, given both backbones' embeddings of the same images.

        Each row moves as its best mixture of those images did. What they cannot show stays put.
        """
        anchors, design = with_constant(before), self.equations.design.copy()
        mixtures = np.linalg.solve(regularised_gram(anchors), anchors @ design.T)
        design[:, :-1] += mixtures.T @ (after - before)
        return replace(self, equations=replace(self.equations, design=design))


def merge(sketches: Sequence[Sketch]) -> Sketch:
    """One sketch of all their labels. They must come from one backbone."""
    if len(sketches) == 1:
        return sketches[0]
    if len(sketches) > _MERGED_AT_ONCE:
        half = len(sketches) // 2
        sketches = [merge(sketches[:half]), merge(sketches[half:])]
    counts = sum((Counter(sketch.counts) for sketch in sketches), Counter[str]())
    classes = sorted(counts)
    views = max(sketch.views for sketch in sketches)
    stacked = Equations.stacked([each.with_views(views).among(classes) for each in sketches])
    return Sketch({name: counts[name] for name in classes}, _compressed(stacked, views), views)


def merges_of_the_others(
    sketches: Sequence[Sketch], outside: Sequence[Sketch] = ()
) -> Iterator[Sketch | None]:
    """For each sketch in turn, the merge of all but it. Halving takes n log n work, and not n²."""
    if len(sketches) == 1:
        yield merge(outside) if outside else None
    elif sketches:
        first, second = sketches[: len(sketches) // 2], sketches[len(sketches) // 2 :]
        yield from merges_of_the_others(first, [merge([*outside, *second])])
        yield from merges_of_the_others(second, [merge([*outside, *first])])


def _frames_alone(both: Equations) -> Equations:
    return replace(both, design=np.hstack([frame_view(both.design[:, :-1]), both.design[:, -1:]]))


def _compressed(full: Equations, views: int) -> Equations:
    design, outputs = full.design, full.outputs
    rank = max(RANK, outputs.shape[1])
    if len(design) > rank:
        largest = np.random.default_rng(0).normal(size=(len(design), RANK))
        for _ in range(_POWER_STEPS):
            largest = np.linalg.qr(design @ (design.T @ largest))[0]
        # With the frames' own residuals, it also gives the head of a station with no detector.
        fits = [full, _frames_alone(full)] if views > 1 else [full]
        residuals = [outputs - fit.design @ fit.solve() for fit in fits]
        basis = np.linalg.qr(np.hstack([*residuals, outputs, largest])[:, :rank])[0]
        design, outputs = basis.T @ design, basis.T @ outputs
    # With orthogonal rows, rounding a long one cannot drown what a short one says.
    turn = np.linalg.eigh(design @ design.T)[1]
    return Equations(turn.T @ design, turn.T @ outputs)
