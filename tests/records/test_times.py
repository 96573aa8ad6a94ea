from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.records.name_clues import camera_in_name, time_in_name
from edge_agoe.records.times import clock_time, parse_date

moments = st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)).map(
    lambda t: t.replace(microsecond=0)
)
IMEI = "860000000000011"


@given(moments)
def test_every_spelling_of_a_clocks_time_is_that_time(moment):
    for layout in (
        *("%Y:%m:%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.250000Z", "%Y/%m/%d %H:%M:%S+02:00"),
        *("%Y:%m:%d:%H:%M:%S", "%Y:%m:%d%H:%M:%S", "%Y.%m.%d %H.%M.%S", "%Y-%m-%d_%H-%M-%S"),
        *("%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%Y:%-m:%-d %-H:%-M:%-S", "%Y-%m-%d %I:%M:%S %p"),
        *("%a %b %e %H:%M:%S %Y\n", "%a, %d %b %Y %H:%M:%S GMT", "%d.%m.%Y %H:%M:%S"),
    ):
        assert clock_time(moment.strftime(layout)) == moment, layout
    for layout in "%Y:%m:%d %H:%M", "%Y%m%d %H%M", "%Y-%m-%dT%H:%M-08:00":
        assert clock_time(moment.strftime(layout)) == moment.replace(second=0), layout


@pytest.mark.parametrize(
    "text",
    ["", "0000:00:00 00:00:00", "    :  :     :  :  ", "2025:08:01", "01/02/2025 10:00", "2025"],
)
def test_a_time_that_is_missing_or_unclear_is_not_guessed(text):
    assert clock_time(text) is None


def test_a_year_out_of_range_is_named():
    with pytest.raises(Refusal, match="year 9999"):
        parse_date("9999-12-31", None)


@given(moments)
def test_a_name_gives_its_time_in_each_services_order(moment):
    for layout in (
        *(
            "IMG_%Y%m%d_%H%M%S.jpg",
            "a %Y-%m-%d at %I.%M.%S %p.jpg",
            "S1__C1__%Y-%m-%d__%H-%M-%S(1).JPG",
        ),
        *(f"{IMEI}-%d%m%Y%H%M%S-4-SYPR0001.JPG", f"{IMEI}-100-4-%m%d%Y%H%M%S-SYFW0001.jpg"),
        *("20300101000000-CAM_%Y%m%d%H%M%S.jpg", "%Y%m%d%H%M%S-01.jpg"),
    ):
        assert time_in_name(moment.strftime(layout)) == moment, layout
    assert time_in_name(f"PICT0001_{moment:%Y%m%d%H%M}AbCdE.jpg") == moment.replace(second=0)
    assert time_in_name(f"{moment:%m-%d-%Y_%H%M%S}.jpg", day_first=False) == moment


@pytest.mark.parametrize(
    "name",
    ["20250801101500-IMG_0001.JPG", "20250801_0001.JPG", "01022025_101500.jpg", f"{IMEI}.jpg"],
)
def test_an_upload_a_counter_and_an_unclear_date_are_no_capture_time(name):
    assert time_in_name(name) is None


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        (f"{IMEI}-01052025100000-4-SYPR0001.JPG", IMEI),
        ("CAM007_20250801_101500.avi", "CAM007"),
        ("S12-C3 2025-08-01 10.15.00.jpg", "S12-C3"),
        ("Oak__North__2025-08-01__10-15-00(1).JPG", "Oak__North"),
        ("Old Oak_IMG_0001.JPG", "Old Oak"),
        *(
            (f"{word}_20250801_101500.jpg", "")
            for word in ("IMG", "PICT0001", "0001", "deer", "IMG_12")
        ),
    ],
)
def test_a_name_gives_its_camera_but_no_counter(name, camera):
    assert camera_in_name(name, {"oldoak"}) == camera
