import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.accuracy.season import accuracy_interval
from edge_agoe.replay.measures import measure, missed_events


def test_error_and_macro_f1():
    result = measure([{"a"}, {"a"}, {"a"}, {"b"}], ["a", "a", "b", "b"])
    assert (result.error, result.macro_f1) == pytest.approx((25, 100 * (4 / 5 + 2 / 3) / 2))


def test_an_event_is_missed_only_if_it_held_an_animal_and_every_frame_was_called_empty():
    truth = [{"fox"}, {"empty"}, {"fox"}, {"empty"}, {"empty"}]
    guesses = ["empty", "empty", "empty", "deer", "empty"]
    assert missed_events(truth, guesses, [1, 1, 2, 2, 3]) == 50


def test_the_interval_is_wilsons_for_single_frames_and_wider_for_bursts():
    singles = accuracy_interval([(1, 1)] * 800 + [(0, 1)] * 200)
    assert singles == pytest.approx((0.7741, 0.8236), abs=1e-3)
    bursts = accuracy_interval([(10, 10)] * 80 + [(0, 10)] * 20)
    assert bursts == pytest.approx((0.7112, 0.8666), abs=2e-3)
    assert accuracy_interval([(10, 10)] * 3) == pytest.approx((0.4385, 1), abs=1e-3)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(any), min_size=1))
def test_the_interval_holds_the_accuracy(pairs):
    events = [(right, right + wrong) for right, wrong in pairs]
    low, high = accuracy_interval(events)
    share = sum(right for right, _ in events) / sum(size for _, size in events)
    assert 0 <= low < high <= 1
    assert low - 1e-9 <= share <= high + 1e-9
