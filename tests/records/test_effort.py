import csv
import random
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
    return Effort.of(
        Deployment(start=start, end=end, downtime=down, ran_until=end), Contents(), [], since, until
    )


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


def unobserved(days, last):
    """For one card with pictures on these days, of a deployment from the first of them."""
    deployment = Deployment(start=str(days[0]), end=str(last))
    return Effort.of(deployment, Contents(len(days)), [days]).unobserved


def test_no_quiet_spell_of_a_real_camera_is_a_silence_wherever_its_deployment_ends(data):
    with (data / "trail/labels.csv").open() as file:
        days = sorted({date.fromisoformat(r["captured_at"][:10]) for r in csv.DictReader(file)})
    for last in (days[0] + timedelta(n) for n in range((days[-1] - days[0]).days)):
        assert not unobserved([day for day in days if day <= last], last)
    assert unobserved(days, days[-1] + timedelta(23))


@pytest.mark.parametrize(("chance", "most"), [(0.03, 30), (0.1, 15), (0.3, 10), (0.9, 0)])
def test_few_of_a_thousand_working_cameras_are_taken_for_silent(chance, most):
    draw, season = random.Random(0).random, [date(2025, 3, 1) + timedelta(n) for n in range(91)]
    cameras = ([season[0], *(day for day in season[1:] if draw() < chance)] for _ in range(1000))
    assert sum(bool(unobserved(days, season[-1])) for days in cameras) <= most


def test_a_long_quiet_between_two_pictures_of_one_card_is_effort():
    days = [date(2025, 3, 1) + timedelta(n) for n in (*range(20), *range(120, 140))]
    assert not unobserved(days, days[-1])


def test_nights_that_have_not_come_yet_are_not_effort():
    today = date.today()
    ((start, _),) = unobserved([today - timedelta(40), today - timedelta(2)], today + timedelta(5))
    assert start.date() == today - timedelta(1)
