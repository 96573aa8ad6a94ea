"""The answers for labelled bursts, as if they had no label. Naming and the rates rest on them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from edge_agoe.models.bursts import best_guess, pooled, showing
from edge_agoe.models.heads.head import Head, Posterior
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.models.naming import Check, Naming
from edge_agoe.records.examples import Example
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.records.prediction import Chances, Prediction
from edge_agoe.records.species import Taxonomy


@dataclass(frozen=True)
class CrossValidation:
    naming: Naming
    # By image. They are empty where the backbone has learned from the event, and is too sure of it.
    chances: dict[int, Chances] = field(default_factory=dict)


def cross_validate(
    head: Head, held_out: HeldOut, misses: float, trained: Collection[int], taxonomy: Taxonomy
) -> CrossValidation:
    checks, by_image = dict[int, Check](), dict[int, Chances]()
    for burst in _bursts(head, held_out, misses):
        examples, frames = zip(*burst, strict=True)
        shown = showing(frames)
        chances = {} if examples[0].event in trained else pooled(shown or frames)
        by_image |= dict.fromkeys((each.image for each in examples), chances)
        truth = {each.species for each in examples if not each.machine}
        if shown and truth and (guess := best_guess(chances)) != ANIMAL:
            # An undated event's frames may all be one animal, so they count as evidence once.
            checks.setdefault(examples[0].event, Check(chances[guess], guess, guess in truth))
    return CrossValidation(Naming.fit(checks.values(), taxonomy), by_image)


def _bursts(head: Head, rows: HeldOut, misses: float) -> Iterator[list[tuple[Example, Prediction]]]:
    """An undated event may be any files that were copied together, so each of them stands alone."""
    bursts = defaultdict(list)
    for row, each in enumerate(rows.examples):
        odds = None if rows.presences is None else float(rows.presences[row]) + misses
        posterior = Posterior(rows.log_probabilities[row], None, rows.places[row], presence=odds)
        bursts[each.event, 0 if each.dated else each.image].append((each, head.decide(posterior)))
    yield from bursts.values()
