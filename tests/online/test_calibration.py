import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.online.calibration import (
    Calibration,
    Evidence,
    calibration_error,
    event_context,
    fit_calibration,
)


def evidence(random, frames):
    return Evidence(
        logits=random.normal(0, 3, (frames, 3)),
        context=-random.random((frames, 3)),
        counts=np.array([100.0, 20, 3]),
        novelty=random.normal(size=frames),
        detector=np.outer(random.normal(size=frames), np.eye(3)[0]),
    )


def test_the_weights_that_made_the_outcomes_are_found():
    random, truth = np.random.default_rng(0), np.array([2.0, 1, 0.5, -2, 1.5, 0.7])
    seen = evidence(random, 20_000)
    logs = Calibration(truth).log_probabilities(seen)
    outcomes = (logs + random.gumbel(size=logs.shape)).argmax(axis=1)
    fitted = fit_calibration(seen, outcomes, np.ones(len(outcomes)))
    assert fitted.weights == pytest.approx(truth, abs=0.15)


@given(seed=st.integers(0, 1000), frames=st.integers(1, 200))
def test_labels_that_contradict_the_head_lower_its_confidence_but_never_invert_it(seed, frames):
    seen = evidence(np.random.default_rng(seed), frames)
    fitted = fit_calibration(seen, seen.logits.argmin(axis=1), np.ones(frames))
    # A clear frame of class 0, in an event whose earlier frames were clearly of class 1.
    clear = Evidence(np.array([[8.0, 0, 0]]), np.array([[-1.0, 0, -1]]), seen.counts, np.zeros(1))
    assert fitted.log_probabilities(clear)[0, :-1].argmax() == 0


def test_an_event_says_which_animal_and_not_whether_there_is_one():
    earlier = np.array([[0.0, 8, -3], [8, 0, 4]])
    assert event_context(earlier, background=0) == pytest.approx([0, 0, -0.25])
    assert event_context(earlier[:0], background=0) == pytest.approx([0, 0, 0])


def test_the_calibration_error_is_the_gap_in_each_bin():
    confidences, right = np.array([1.0, 1.0, 0.5, 0.5]), np.array([True, False, True, False])
    assert calibration_error(confidences, right) == pytest.approx(0.25)


def test_the_evidence_of_crops_adds_up_but_never_past_one_clear_frame():
    doubtful, empty = [0, 4.0, 2.0], [8.0, 0, 0]
    trails = [event_context(np.array([doubtful] * n), 0, crops=True)[2] for n in (1, 4, 100)]
    assert 0 > trails[0] > trails[1] > trails[2] == -1
    assert event_context(np.array([doubtful, empty]), 0, crops=True)[2] == trails[0]
