"""How often the gate promotes a candidate that is no better, and one that is seven points better.

Each model reads a random share of the backbone's features. Of two with equal shares, the one that
is no better is whichever makes at least as many errors over all the events. A trial has one pair,
and labelled events in a random order. In the second column, the other events are unlabelled, and
the teacher's answers on them count too.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import permutations

import numpy as np

from benchmarks.report import Results
from edge_agoe.accuracy.comparison import Comparison
from edge_agoe.learn.agreement import corrections
from edge_agoe.learn.gate import paired
from edge_agoe.models.heads.head import Head
from edge_agoe.models.heads.held_out import HeldOut
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.heads import fit_teacher_head, labelled_set
from edge_agoe.predict.memory import replay_memory
from edge_agoe.progress import in_batches
from edge_agoe.station.state import Station

_SHARES, _OF_A_SHARE = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32), 4
_MOST_EVENTS, _AT_ONCE = 400, 16


def count_promotions(station: Station, trials: int) -> Results:
    store, random = station.store, np.random.default_rng(0)
    memory = replay_memory(store, station.settings.memory_size)
    embeddings = EmbeddingCache(store, station.load_encoder)
    labelled = labelled_set(store, embeddings, store.models.frozen(), memory)
    events, width = {example.event for example in memory}, labelled.features.shape[1]

    def predict(share: float) -> HeldOut:
        kept = np.tile(random.random(width // embeddings.views) < share, embeddings.views)
        features = labelled.features[:, kept] / share**0.5
        head = Head(replace(labelled, features=features), store.labels.species_counts())
        assert head.held_out
        return head.held_out

    full = Head(labelled, store.labels.species_counts())
    second = fit_teacher_head(store, embeddings, store.second_look.teacher_model(), labelled, full)

    def trial(candidate: HeldOut, serving: HeldOut) -> Callable[[bool], bool]:
        scored = paired(candidate, serving, events)
        gains = _expected_gains(candidate, serving, second.held_out) if second else {}

        def is_promoted(with_teacher: bool) -> bool:
            comparison, order = Comparison("", ""), random.permutation([*scored]).tolist()
            given, others = order[:_MOST_EVENTS], order[_MOST_EVENTS:] * with_teacher
            more = corrections(gains, given, others)
            for few in in_batches(given, _AT_ONCE):
                new = [scored[event]._replace(correction=more.get(event, 0)) for event in few]
                if (comparison := comparison.after(new)).is_won:
                    return True
            return False

        return is_promoted

    models = [(share, predict(share)) for share in _SHARES for _ in range(_OF_A_SHARE)]
    kinds = defaultdict(list)
    for (share, candidate), (other_share, serving) in permutations(models, 2):
        gain = 100 * (serving.errors().mean() - candidate.errors().mean())
        if share == other_share and gain <= 0:
            kinds["No better"].append(trial(candidate, serving))
        elif 6 <= gain <= 8:
            kinds["Six to eight points better"].append(trial(candidate, serving))
    return {
        kind: {
            column: [100 * sum(pairs[n % len(pairs)](counts) for n in range(trials)) / trials]
            for column, counts in (("Promoted, %", False), ("With the teacher, %", True))
        }
        for kind, pairs in kinds.items()
    }


def _expected_gains(
    candidate: HeldOut, serving: HeldOut, teacher: HeldOut | None
) -> dict[int, float]:
    assert teacher
    labels, truth = {each.label for each in teacher.examples}, np.exp(teacher.log_probabilities)
    said = (np.exp(each.of_labels(labels).log_probabilities) for each in (candidate, serving))
    ours, theirs = (np.square(each - truth).sum(axis=1) for each in said)
    return dict(zip(teacher.events.tolist(), (theirs - ours).tolist(), strict=True))
