import json
from contextlib import suppress
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.formats.deployment_files import read_deployments
from edge_agoe.formats.species_list import read_species_list
from edge_agoe.records.positions import parse_degrees
from edge_agoe.records.times import parse_date

HEADER = "deployment,site,camera,folder,latitude,longitude,start,end,timezone"
CLEAN = {
    **{"name": "D1", "site": "Ridge", "camera_name": "7", "folder": "a/b", "timezone": "+03:00"},
    **{"latitude": -1.5, "longitude": 36.75, "start": "2026-03-01", "end": "2026-04-15"},
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "deployments.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [row.fields for row in read_deployments(path, **options).sheet.rows]

    read.folder = path.parent
    return read


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}\nD1,Ridge,7,a/b,-1.5,36.75,2026-03-01,2026-04-15,+03:00",
        f"{HEADER}\nD1,Ridge,7,a/b,1°30'S,36° 45' E,1 Mar 2026,15-Apr-26,3",
        f"{HEADER}\nD1,Ridge,7,a/b,-1.5,36.75,3/1/2026 0:00,4/15/2026 0:00,3:00:00",
        f"{HEADER}\nD1,Ridge,7,a/b,-1.5,3.675E+01,46082,46127,+03:00\n\n{HEADER}\n---,,\nTotal,,,,1",
        "Spring survey;;\r\n\r\nDeployment ID;Location;Camera ID;Folder;Lat;Long;"
        "Start;End;UTC offset\r\nD1;Ridge;7;a/b;-1,5;36,75;01.03.2026;15.04.2026;3".encode(
            "utf-16"
        ),
    ],
)
def test_a_sheet_as_people_save_it_gives_the_clean_ones_rows(read, content):
    assert read(content) == [CLEAN]


def test_a_workbooks_dates_and_times_are_read(read):
    book = openpyxl.Workbook()
    book.active.append(["Site", "Start date", "Start time", "End", "Habitat", "Batteries"])
    book.active.append(["Ridge", date(2026, 3, 1), "2:30 PM", datetime(2026, 4, 1, 9), "oak", 8])
    book.save(read.folder / "book.xlsx")
    (row,) = read((read.folder / "book.xlsx").read_bytes())
    assert (row["name"], row["start"], row["end"]) == (
        "Ridge",
        "2026-03-01T14:30:00",
        "2026-04-01T09:00:00",
    )
    assert row["details"] == {"habitat": "oak", "Batteries": "8"}


def test_camtraprs_stations_have_their_problems_and_cameras_of_their_own(read):
    rows = read(
        '"","Station","Camera","utm_y","utm_x","Setup_date","Retrieval_date","Problem1_from","Problem1_to"\n'
        "1,A,1,604000,526000,02/04/2009,14/05/2009,NA,NA\n"
        '2,A,2,604000,526000,02/04/2009,14/05/2009,"",""\n'
        "3,B,1,606000,523000,03/04/2009,16/05/2009,12/05/2009,\n"
    )
    assert [(r["name"], r["camera_name"], r["start"], r.get("downtime")) for r in rows] == [
        ("A 1", "A 1", "2009-04-02", None),
        ("A 2", "2", "2009-04-02", None),
        ("B", "B 1", "2009-04-03", (("2009-05-12", "2009-05-16"),)),
    ]
    assert "latitude" not in rows[0]
    assert rows[0]["details"] == {"utm_y": "604000", "utm_x": "526000"}


def test_wildlife_insights_has_its_serial_numbers_in_another_table(read):
    (read.folder / "cameras.csv").write_text(
        "project_id,camera_id,camera_name,make,model,serial_number\n1,2001,Cam A,Reconyx,HF2X,HLP1"
    )
    (row,) = read(
        "project_id,deployment_id,placename,longitude,latitude,start_date,end_date,camera_id\n"
        "1,Oak 2021,Oak,-78.1,38.9,2021-08-26 00:00:00,2021-10-01 00:00:00,2001"
    )
    wanted = "name", "site", "serial", "model", "start", "end"
    assert [row[key] for key in wanted] == [
        "Oak 2021",
        "Oak",
        "HLP1",
        "Reconyx-HF2X",
        "2021-08-26",
        "2021-10-01",
    ]


def test_a_clock_keeps_the_offset_that_it_started_with(read):
    (row,) = read(
        "deploymentID,deploymentStart,deploymentEnd\nA,2021-03-27T21:38:18+01:00,2021-04-18T22:25:00+02:00"
    )
    assert (row["timezone"], row["end"]) == ("+01:00", "2021-04-18T21:25:00")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("site,start\nA,01/02/2026", "line 2: '01/02/2026' .* --day-first or --month-first"),
        ("site,start\nA,spring", "line 2: 'spring' is not a date"),
        ("site,start\nA,2026-02-30", "is not a date"),
        ("site,latitude\nA,604000", "'604000' is not a latitude"),
        ("site,latitude\nA,10 E", "is not a latitude"),
        ("site,timezone\nA,Mars", "not a time zone"),
        ("site,start\n,2026-03-01", "names no deployment"),
        ("site,weather\nA,wet", "needs a header"),
        ("site,start,downtime_to\nA,2026-01-01,2026-03-01", "both its start and its end"),
        ("site,start\n", "no deployment below"),
        ("file,species\na.jpg,fox", "'file', 'species'"),
        (json.dumps({"images": []}), "no Camtrap DP"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S", "%Y:%m:%d %H:%M:%S", "%d/%m/%y %I:%M:%S %p", "%B %d, %Y, %H:%M:%S"]
    ),
)
def test_any_moment_is_read_back(moment, pattern):
    assert parse_date(f"{moment:{pattern}}", True) == (moment.isoformat()[:19], None)


@given(st.integers(0, 179), st.integers(0, 59), st.integers(0, 59))
def test_minutes_and_seconds_are_parts_of_a_degree(degrees, minutes, seconds):
    expected = -(degrees + minutes / 60 + seconds / 3600)
    assert parse_degrees(f"{degrees}°{minutes}'{seconds}\"W", 180) == pytest.approx(
        expected, abs=1e-8
    )


@given(st.lists(st.text("0123456789-/:.+ TZ°'eNA", max_size=25), min_size=10, max_size=10))
def test_any_cells_give_a_named_row_or_a_refusal(read, cells):
    for column in range(4, 10):
        alone = ["D", *[""] * 9]
        alone[column] = cells[column]
        with suppress(Refusal):
            assert read(f"{HEADER},downtime\n{','.join(alone)}")[0]["name"] == "D"


@pytest.mark.parametrize(
    "content",
    [
        "species,scientific_name\nRed_Fox,Vulpes  vulpes\nsmall bird,",
        "Common name;Species\nred fox;Vulpes vulpes\nsmall bird;NA",
        "genus,species,common_name\nvulpes,vulpes,Red Fox\n,,small bird",
    ],
)
def test_a_species_list_has_common_and_scientific_names(tmp_path, content):
    (tmp_path / "list.csv").write_text(content)
    assert read_species_list(tmp_path / "list.csv").taxa == {
        "red fox": "Vulpes vulpes",
        "small bird": "",
    }
