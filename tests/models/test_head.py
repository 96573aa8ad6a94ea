import numpy as np
import pytest

from edge_agoe.models.heads.head import Head, Labelled, Posterior
from edge_agoe.online.calibration import calibration_error
from edge_agoe.records.examples import Example
from edge_agoe.records.prediction import Prediction
from tests.embeddings import BURST, SPECIES, embed, fit_head


def play(head, random, noise, frames=BURST):
    """Whether each frame of 600 new bursts was called rightly, and with what confidence."""
    right, confidences = [], []
    for target in np.arange(600) % len(SPECIES):
        burst = [embed(random, target, noise) for _ in range(frames)]
        for place, embedding in enumerate(burst):
            prediction = head.decide(head.posterior(embedding, burst[:place]))
            right.append(prediction.species == SPECIES[target])
            confidences.append(prediction.confidence)
    return np.array(confidences), np.array(right)


@pytest.mark.parametrize("noise", [0.3, 0.8])
def test_confidence_is_calibrated_on_an_easy_site_and_on_a_hard_one(noise):
    random = np.random.default_rng(0)
    assert calibration_error(*play(fit_head(random, noise=noise), random, noise)) < 0.05


def test_earlier_frames_settle_a_doubtful_one_and_leave_a_clear_one():
    random = np.random.default_rng(0)
    head = fit_head(random)
    deer, empty, fox = (embed(random, target, 0) for target in range(3))
    between = (deer + fox) / np.float32(2**0.5)
    assert head.decide(head.posterior(between, [deer] * 3)).species == "deer"
    assert head.decide(head.posterior(between, [fox] * 3)).species == "fox"
    assert head.decide(head.posterior(fox, [deer] * 3)).species == "fox"
    assert head.decide(head.posterior(empty, [deer] * 3)).species == "empty"


def test_undated_events_teach_nothing_about_context():
    assert not fit_head(np.random.default_rng(0), dated=False).held_out.places.any()


def test_the_frame_that_set_the_camera_off_is_called_empty_only_when_that_is_clear():
    head = fit_head(np.random.default_rng(0), events=6)
    doubtful, clear = np.log([0.3, 0.6, 0.05, 0.05]), np.log([0.1, 0.8, 0.05, 0.05])
    assert head.decide(Posterior(doubtful, False, place=0)) == Prediction(
        "deer", pytest.approx(0.3), False
    )
    assert head.decide(Posterior(doubtful, False, place=1)) == Prediction(
        "empty", pytest.approx(0.6), False
    )
    assert head.decide(Posterior(clear, False, place=0)).species == "empty"


def test_a_full_memory_is_reweighted_to_the_sites_prior():
    frame, odds = embed(np.random.default_rng(1), 0, 1), []
    for site in (None, {"deer": 200, "empty": 600, "fox": 200}):
        logs = fit_head(np.random.default_rng(0), site=site).posterior(frame, []).log_probabilities
        odds.append(np.exp(logs[1] - logs[0]))
    assert odds[1] / odds[0] == pytest.approx(3)


@pytest.mark.parametrize("events", [(1, 1), (1, 2)])
def test_one_label_for_each_of_two_species_is_enough(events):
    memory = [Example(i, i, "", events[i], name, False) for i, name in enumerate(["deer", "fox"])]
    embeddings = np.eye(2, 8, dtype=np.float32)
    head = Head(Labelled(memory, embeddings), {"deer": 1, "fox": 1})
    calls = [head.decide(head.posterior(embedding, [])) for embedding in embeddings]
    assert [each.species for each in calls] == ["deer", "fox"]
    assert all(0.5 < each.confidence <= 1 for each in calls)


def test_events_that_the_backbone_has_learned_from_do_not_make_it_overconfident():
    random, targets = np.random.default_rng(0), np.arange(600) % len(SPECIES)
    memory = [Example(i, i, f"{i}", i, SPECIES[target], False) for i, target in enumerate(targets)]
    features = np.array([embed(random, t, 0.1 if i < 450 else 0.7) for i, t in enumerate(targets)])
    gaps = []
    for trained in ((), range(450)):
        head = Head(Labelled(memory, features, trained=trained), dict.fromkeys(SPECIES, 200))
        gaps.append(calibration_error(*play(head, random, 0.7, frames=1)))
    assert gaps[1] < 0.8 * gaps[0]
