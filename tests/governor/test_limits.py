from datetime import datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.governor.limits import Governor
from edge_agoe.station.hours import within
from edge_agoe.station.settings import Settings, load_settings
from edge_agoe.status import read_status
from tests.board import Board


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


def test_a_device_without_sensors_may_learn(board):
    assert Governor(Settings(min_volts=11), board.root, board.sensors).reason_to_wait() is None


@pytest.mark.parametrize(
    ("sensor", "fine", "near", "far", "setting"),
    [
        (Board.heat, 75, 76, 86, "max_celsius"),
        (Board.charge, 30, 29, 24, "min_battery_percent"),
        (Board.supply, 11.5, 11.4, 10.9, "min_volts"),
        (Board.free, 1024, 1000, 100, "min_free_mib"),
    ],
)
def test_just_past_a_limit_nothing_starts_and_far_past_it_learning_stops(
    board, sensor, fine, near, far, setting
):
    governor, verdicts = Governor(Settings(min_volts=11.5), board.root, board.sensors), []
    for value in (fine, near, far):
        sensor(board, value)
        for running in (False, True):
            reason = governor.reason_to_wait(running=running)
            verdicts.append(reason and setting in reason)
    assert verdicts == [None, None, True, None, True, True]


def test_sleeping_and_foreign_sensors_are_passed_over(board):
    board.heat(-256, 0, "gpu-thermal")
    board.heat(100, 1, "PMIC-Die")
    board.write("sys/class/thermal/thermal_zone2", type="soc0-thermal")
    board.write("sys/class/power_supply/mouse", type="Battery", scope="Device", capacity=1)
    assert (board.sensors.celsius(), board.sensors.battery_percent()) == (None, None)
    board.heat(41, 7, "tj-thermal")
    assert board.sensors.celsius() == 41


@given(st.times(), st.integers(0, 1439), st.integers(1, 1439))
def test_a_moment_lies_in_a_span_or_in_the_rest_of_the_day(moment, start, length):
    first, last = (f"{m // 60}:{m % 60:02}" for m in (start, (start + length) % 1440))
    assert within(f"{first}-{last}", moment) != within(f"{last}-{first}", moment)


def test_spans_wrap_at_midnight_and_add_up():
    allowed = [hour for hour in range(24) if within("22 - 2, 10:30–12", time(hour))]
    assert allowed == [0, 1, 11, 22, 23]


@pytest.mark.parametrize("text", ["noon", "10", "10-10", "10-25", "9:75-12"])
def test_hours_that_are_no_span_are_refused(tmp_path, text):
    with pytest.raises(Refusal, match="10:00-16:00"):
        load_settings(tmp_path, learning_hours=text)


def test_with_no_daemon_status_says_why_a_due_round_would_wait(make_site):
    later = [f"{datetime.now() + timedelta(hours=hours):%H}" for hours in (3, 4)]
    site = make_site(learning_hours="-".join(later))
    assert read_status(site.station).learning_waits is None
    site.teach(1, 4)
    assert "learning_hours" in read_status(site.station).learning_waits
