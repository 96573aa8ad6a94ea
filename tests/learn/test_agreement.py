import numpy as np
import pytest

from edge_agoe.learn import agreement, gate
from edge_agoe.learn.validation import ValidationSet
from tests.backbones import add_backbone
from tests.teachers import teacher_file


@pytest.fixture
def watched(site):
    """Events 1 to 12 have labels, and the teacher has seen them and the next 20."""
    site.use_teacher(teacher_file())
    site.teach(1, 12)
    site.put_scenes(13, 32)
    site.ingest()
    site.look()
    return site


def test_the_teacher_expects_a_good_backbone_to_beat_a_blind_one(watched):
    store, validation = watched.store, ValidationSet(watched.station)
    good, blind = store.models.frozen(), add_backbone(watched, 0)
    events = agreement.unlabelled_events(store, 0, ())
    assert events == list(range(13, 33))
    known = store, validation.embeddings, validation.memory
    gains = agreement.expected_gains(*known, (good, blind), events)
    assert np.mean([*gains.values()]) > 0.1
    assert agreement.expected_gains(*known, (blind, good), events) == {
        event: -gain for event, gain in gains.items()
    }


def test_each_unlabelled_event_is_used_once_and_only_beside_a_label(watched):
    store = watched.store
    with store.transaction():
        gate.admit(store, add_backbone(watched, 0), 0)
    for event, last in (None, 0), (11, 16), (12, 20):
        fresh = [each for each in watched.memory() if each.event == event]
        evidence, _ = gate.score(watched.station, fresh)
        assert evidence.candidate.last_unlabelled == last
        with store.transaction():
            gate.record(store, evidence, None)


def test_a_teachers_bias_cancels_and_what_it_foresees_leaves_the_noise():
    random, labelled = np.random.default_rng(0), range(4000)
    foreseen = random.normal(0, 0.3, 20_000)
    true = foreseen[labelled] + random.normal(0, 0.2, len(labelled))
    gains = dict(enumerate(foreseen + 0.5))
    corrected = np.add(
        true, [*agreement.corrections(gains, labelled, range(4000, 20_000)).values()]
    )
    assert abs(corrected.mean()) < 0.015
    assert corrected.var() < 0.6 * true.var()
