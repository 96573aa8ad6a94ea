from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.report.sun import sun_time


@pytest.mark.parametrize(
    ("moment", "latitude", "longitude", "hours"),
    [
        ("2025-06-21T04:43+01:00", 51.5, -0.13, 6),  # London's sunrise at midsummer
        ("2025-12-21T15:53+00:00", 51.5, -0.13, 18),  # and its sunset at midwinter
        ("2025-12-21T05:41+11:00", -33.87, 151.21, 6),  # Sydney's sunrise
        ("2025-11-03T11:43:35+00:00", 0, 0, 12),  # the year's earliest noon
    ],
)
def test_known_sunrises_sunsets_and_noons(moment, latitude, longitude, hours):
    assert sun_time(datetime.fromisoformat(moment), latitude, longitude) == pytest.approx(
        hours, abs=0.05
    )


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2050, 1, 1)),
    st.floats(-60, 60),
    st.floats(-180, 180),
)
def test_it_moves_on_without_jumps(moment, latitude, longitude):
    moment = moment.replace(tzinfo=timezone.utc)
    now, soon = (sun_time(moment + timedelta(minutes=n), latitude, longitude) for n in (0, 10))
    assert 0 < (soon - now) % 24 < 0.5


def test_a_polar_day_has_none():
    assert sun_time(datetime(2025, 6, 21, tzinfo=timezone.utc), 78, 15) is None
