from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.formats.histories import Occasions
from edge_agoe.records.deployment import Contents, Deployment
from edge_agoe.records.effort import Effort

DAYS = st.dates(date(2025, 1, 1), date(2025, 3, 1))
SPANS = st.tuples(DAYS, DAYS).map(sorted)


def effort(period, downtime=(), since=None, until=None):
    start, end = map(str, period)
    down = tuple((str(first), str(last)) for first, last in downtime)
    return Effort.of(Deployment(start=start, end=end, downtime=down), Contents(), since, until)


@given(SPANS, st.lists(SPANS, max_size=3))
def test_trap_nights_are_the_half_days_from_noon_to_noon_that_were_not_down(period, downtime):
    halves = [
        period[0] + timedelta(days=n // 2) for n in range(1, 2 * (period[1] - period[0]).days + 1)
    ]
    running = [day for day in halves if not any(first <= day <= last for first, last in downtime)]
    assert effort(period, downtime).trap_nights == len(running) / 2


@given(SPANS, st.lists(SPANS, max_size=3), DAYS, st.integers(1, 20))
def test_the_parts_of_an_effort_add_up_to_it(period, downtime, cut, length):
    whole = effort(period, downtime)
    before, after = (
        effort(period, downtime, until=cut),
        effort(period, downtime, cut + timedelta(1)),
    )
    assert before.trap_nights + after.trap_nights == whole.trap_nights
    if whole.trap_nights:
        occasions = Occasions([whole], length, from_site=False)
        assert sum(occasions.nights(whole.deployment.site_name)) == pytest.approx(whole.trap_nights)


def test_images_stand_in_for_dates_that_nobody_gave_and_none_gives_no_effort():
    seen = Contents(2, "2025-01-01T06:00:00", "2025-01-11T18:00:00")
    assert Effort.of(Deployment(), seen, None, None).trap_nights == 10.5
    assert Effort.of(Deployment(start="2025-01-01"), Contents(), None, None).trap_nights is None
