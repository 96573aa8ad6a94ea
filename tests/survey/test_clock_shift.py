import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.survey.clock_shift import parse_shift, shift_clocks
from tests.site import picture

DAY = 86400


def arrive(site, **seconds):
    for name, taken in seconds.items():
        site.put(f"{name}.jpg", picture(name, taken))
    site.ingest()


def test_one_command_shifts_the_times_and_keeps_the_cameras_own(site):
    arrive(site, a=0, undated=None)
    before = site.records()
    command = "camera", "shift", "1", "--shown", "2025-01-01 00:05", "--actual", "2026-03-01T14:35"
    for _ in range(2):
        site.run(*command)
    assert [(row["captured_at"], row["camera_time"]) for row in site.export()] == [
        ("2026-03-01T14:30:00", "2025-01-01T00:00:00"),
        ("", ""),
    ]
    assert [str(record.taken) for record in site.store.records.select() if record.dated] == [
        "2026-03-01 14:30:00"
    ]
    assert (site.inbox / "a.jpg").read_bytes() == picture("a", 0)
    site.run("camera", "shift", "1", "--by", "0")
    assert site.records() == before


def test_later_images_are_shifted_only_while_the_clock_is_still_wrong(site):
    arrive(site, a=0)
    shift_clocks(site.store, ["1"], -3600, ongoing=True)
    arrive(site, b=10)
    shift_clocks(site.store, ["1"], -3600)
    arrive(site, c=20)
    assert [(each.captured_at, each.event) for each in site.records()] == [
        ("2024-12-31T23:00:00", 1),
        ("2024-12-31T23:00:10", 1),
        ("2025-01-01T00:00:20", 2),
    ]


def test_a_shift_of_some_images_joins_and_splits_events(site):
    arrive(site, a=0, b=10, c=9 * DAY)
    shift_clocks(site.store, ["1"], 9 * DAY, since="2025-01-01T00:00:05", until="2025-01-01")
    a, b, c = (each.event for each in site.records())
    assert a != b == c
    with pytest.raises(Refusal, match="by the wrong clock"):
        shift_clocks(site.store, ["1"], 1, since="2030-01-01")


@given(st.sampled_from("+-"), st.integers(0, 9999), st.integers(0, 99), st.integers(0, 999))
def test_an_amount_is_the_sum_of_its_parts(sign, days, hours, seconds):
    total = days * DAY + hours * 3600 + seconds
    assert parse_shift(f"{sign}{days}d {hours}H{seconds}s", None, None) == int(f"{sign}{total}")


@pytest.mark.parametrize("by", ["", "-", "5", "1:30", "1.5h", "1y", "9" * 9 + "d", None])
def test_an_amount_that_could_be_misread_is_refused(by):
    with pytest.raises(Refusal, match="--by"):
        parse_shift(by, None, None)
