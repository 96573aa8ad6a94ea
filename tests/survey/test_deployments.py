import json
import re
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.formats.deployment_files import read_deployments
from edge_agoe.records.visits import in_events
from edge_agoe.survey import deployment_edits, editing
from edge_agoe.survey.clock_shift import shift_clocks
from edge_agoe.survey.metadata import describe_project
from tests.site import table

SEASON = ["03-10 10:00", "04-10 10:00", "04-30 23:59:50", "05-01 00:00:10", "06-10 10:00"]
RIDGE = {"site": "Ridge", "latitude": 1, "longitude": 2, "timezone": "+3", "start": "2025-03-01"}


def state_of(site):
    return site.records(), site.deployments()


def test_a_camera_that_was_moved_goes_on_in_a_new_deployment(site):
    site.read_card(SEASON, serial="7")
    deployment_edits.describe(site.store, "1", RIDGE | {"end": "2025-06-30"})
    site.run("deployments", "split", "1", "--site", "Valley", "--at", "2025-05-01")
    assert [(r.site, r.camera) for r in site.records()] == [("Ridge", 1)] * 3 + [("Valley", 1)] * 2
    assert len({r.event for r in site.records()}) == 5
    later = site.deployments()["2"]
    assert (later.site, later.latitude, later.timezone, later.images) == ("Valley", None, "+3", 2)
    assert (later.start, later.end) == ("2025-05-01", "2025-06-30")

    deployment_edits.describe(site.store, "2", {"latitude": 3, "longitude": 4})
    describe_project(site.store, title="Hills", contact="The park", sampling_design="targeted")
    rows = table(site.exported("camtrap-dp") / "deployments.csv")
    assert [(r["cameraID"], r["cameraModel"], r["locationID"], r["latitude"]) for r in rows] == [
        ("7", "Acme-T1", "Ridge", "1.0"),
        ("7", "Acme-T1", "Valley", "3.0"),
    ]
    assert "2025-04-30T23:59:50" < rows[0]["deploymentEnd"] < rows[1]["deploymentStart"]
    assert rows[1]["deploymentStart"] <= "2025-05-01T00:00:10+03:00"


def test_a_camera_can_be_set_out_again_after_its_deployment_has_ended(site):
    site.read_card(SEASON)
    deployment_edits.describe(site.store, "1", RIDGE | {"end": "2025-05-02"})
    deployment_edits.split(site.store, "1", "2025-06-01", {"site": "Valley"})
    assert [(d.site, d.camera_number, d.end, d.images) for d in site.deployments().values()] == [
        ("Ridge", 1, "2025-05-02", 4),
        ("Valley", 1, None, 1),
    ]


def test_the_list_shows_each_cameras_number_body_place_and_clock(site):
    site.read_card(SEASON, serial="7")
    deployment_edits.describe(site.store, "1", RIDGE)
    shift_clocks(site.store, ["ridge"], -3600, ongoing=True)
    assert site.run("deployments", "list").stdout.splitlines()[0] == (
        f"1  at Ridge, 1.0, 2.0, +3; camera 1 (Acme-T1, 7, {site.inbox}), "
        "new times shifted by -3600 s"
    )


def test_every_command_edits_and_undo_takes_each_back(site):
    site.read_card(SEASON)
    commands = [
        (
            "edit",
            "1",
            "--name",
            "R",
            "--start",
            "2025-03-01",
            "--downtime",
            "2025-03-15/2025-03-28",
        ),
        ("split", "R", "--at", "2025-05-01", "--name", "V", "--site", "Valley"),
        ("add", "Quiet", "--start", "2025-06-05", "--end", "2025-07-05", "--camera", "spare"),
        ("reassign", "V", "Quiet", "--since", "2025-06-01"),
        ("merge", "R", "V"),
        ("remove", "Quiet"),
    ]
    states = []
    for command in commands:
        states.append(state_of(site))
        site.run("deployments", *command)
    assert site.places() == ["R"] * 4 + [None]
    assert [each.trap_nights for each in states[3][1].values()][::2] == [47, 0]
    listed = json.loads(site.run("deployments", "list", "--json").stdout)
    assert [(each["deployment"], each["images"]) for each in listed] == [("R", 4), ("card-3", 1)]
    assert "merge V into R" in site.run("deployments", "history").stdout
    site.run("deployments", "undo")
    assert state_of(site) == states.pop()
    while states:
        editing.undo(site.store)
        assert state_of(site) == states.pop()


def test_a_merge_counts_the_gap_between_two_deployments_as_downtime(site):
    site.import_deployments(
        "deployment,start,end\nA,2025-03-01,2025-03-11\nB,2025-04-01,2025-04-21"
    )
    deployment_edits.describe(site.store, ["A", "B"], {"ran_until": "2025-04-21"})
    deployment_edits.merge(site.store, "B", ["A"])
    assert [(d.start, d.end, d.trap_nights) for d in site.deployments().values()] == [
        ("2025-03-01", "2025-04-21", 30)
    ]


def test_a_sheet_imported_again_updates_its_rows_and_their_images_follow(site):
    sheet = "deployment,site,camera,folder,start,end\nA,Ridge,one,north,2025-03-01,\n"
    site.import_deployments(sheet)
    site.read_card(SEASON, "north")
    site.import_deployments(sheet)
    assert len(site.store.deployment_changes.all()) == 1
    site.import_deployments(sheet.replace("Ridge", "") + "B,Valley,one,north,2025-06-01,")
    assert [r.site for r in site.records()] == ["Ridge"] * 4 + ["Valley"]
    assert site.deployments()["A"].end == "2025-06-01"


def test_a_found_camera_keeps_its_number_its_place_and_its_clock_when_it_is_listed(site):
    site.read_card(SEASON[:1], "north")
    deployment_edits.describe(site.store, "1", {"latitude": 1, "longitude": 2})
    shift_clocks(site.store, ["1"], 3600, ongoing=True)
    site.import_deployments("deployment,folder\nSouth,south\nNorth,north")
    site.read_card(SEASON[1:2], "north")
    assert [(r.deployment, r.camera, r.captured_at[11:13]) for r in site.records()] == [
        ("North", 1, "11")
    ] * 2
    assert {name: d.latitude for name, d in site.deployments().items()} == {
        "South": None,
        "North": 1,
    }


def test_a_card_takes_the_clock_of_the_camera_that_it_is_assigned_to(site):
    site.read_card(SEASON[:1])
    shift_clocks(site.store, ["1"], 3600, ongoing=True)
    site.read_card(SEASON[1:2])
    before = state_of(site)
    deployment_edits.reassign(site.store, "card-2", "1")
    assert site.records()[1].captured_at == "2025-04-10T11:00:00"
    editing.undo(site.store)
    assert state_of(site) == before


def test_images_that_came_to_a_deployment_outlast_its_undoing(site):
    site.import_deployments("deployment,folder\nA,north")
    site.read_card(SEASON, "north")
    editing.undo(site.store)
    assert [(d.deployment, d.images) for d in site.deployments().values()] == [("card-1", 5)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,x,2025-03-01,2025-04-02\nB,X,2025-04-01,2025-05-01", "same camera at the same time"),
        ("A,x,2025-03-01,2025-04-01\nB,y,2025-04-01,2025-03-01", "line 3: .* end before it starts"),
        ("A,x,2025-03-01,2025-04-01\na,y,2025-04-01,2025-05-01", "line 3: 'a' has a row above"),
    ],
)
def test_one_mistake_refuses_the_whole_sheet(site, rows, message):
    with pytest.raises(Refusal, match=message):
        site.import_deployments(f"deployment,camera,start,end\n{rows}")
    assert site.deployments() == {}


DAYS = st.dates(date(2025, 2, 20), date(2025, 6, 20)).map(str)
EDITS = st.tuples(
    st.sampled_from(["split", "merge", "reassign", "remove", "describe"]),
    st.integers(0, 9),
    st.integers(0, 9),
    DAYS,
)


def test_any_edits_lose_no_image_keep_events_apart_and_can_be_undone(site):
    site.read_card(SEASON, "north")
    site.read_card([moment[:11] for moment in SEASON], "south")
    start = state_of(site)

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.lists(EDITS, max_size=4))
    def check(edits):
        for kind, one, other, day in edits:
            names = list(site.deployments())
            name, other = names[one % len(names)], names[other % len(names)]
            arguments = {
                "split": (day, {}),
                "merge": ([other],),
                "reassign": (other, (day, None)),
                "remove": (),
                "describe": ({"start": day, "camera_name": "x"},),
            }
            with suppress(Refusal):
                getattr(deployment_edits, kind)(site.store, name, *arguments[kind])
            assert sum(each.images for each in site.deployments().values()) == 10
            for event in in_events(site.store.records.select()):
                assert len({record.deployment for record in event}) == 1
        while any(not each.undone_at for each in site.store.deployment_changes.all()):
            editing.undo(site.store)
        assert state_of(site) == start

    check()


@pytest.mark.parametrize(
    ("columns", "cells", "position"),
    [
        ("gps_x,gps_y", "106.5,-12.25", (-12.25, 106.5)),
        ("X,Y", "106.5,-12.25", (-12.25, 106.5)),
        ("GPS Latitude,GPS Longitude", "12.25 S,106.5 E", (-12.25, 106.5)),
        ("Coordinates", '"-12.25, 106.5"', (-12.25, 106.5)),
        ("x,y", "3,7", (None, None)),
        ("gps_x,gps_y", "526000,6040500", (None, None)),
    ],
)
def test_a_position_is_read_under_other_headings_and_a_grids_is_not(site, columns, cells, position):
    site.import_deployments(f"site,{columns}\nOak,{cells}")
    own = site.deployments()["Oak"]
    assert (own.latitude, own.longitude) == position
    assert bool(own.details) == (position == (None, None))


@pytest.mark.parametrize(
    ("header", "key"),
    [("deploymentID,failureStart,failureEnd", "D"), ("Station,Problem from,Problem to", "Oak")],
)
def test_a_table_of_failures_adds_downtime(site, header, key):
    site.import_deployments(
        "deployment,site,start,end,downtime\nD,Oak,2025-04-01,2025-06-01,2025-04-02"
    )
    for _ in range(2):
        site.import_deployments(
            f"{header}\n{key},2025-04-05,2025-04-10\n{key},2025-05-03,2025-05-07"
        )
    (own,) = site.deployments().values()
    assert [first[5:] for first, _ in own.downtime] == ["04-02", "04-05", "05-03"]
    with pytest.raises(Refusal, match="line 2: no deployment fits"):
        site.import_deployments(f"{header}\nAsh,2025-04-05,2025-04-10")


def test_camtraprs_tables_have_nothing_that_it_stops_on_or_passes_over(site):
    down = ";".join(f"2025-03-{day:02}" for day in range(3, 25, 2))
    site.import_deployments(
        "deployment,folder,start,end,ran until,downtime\n"
        f"A,a,2025-03-01,2025-03-30,2025-03-30,{down}\nB,b,2025-03-02,2025-03-02,,"
    )
    for folder in "abc":
        site.read_card(["03-02 12:00"], folder, formatted=False)
    site.label(site.inbox, "fox")
    (row,) = table(site.exported("camtrapr-stations"))
    assert sum(bool(re.search(r"Problem\d\Sfrom", key) and row[key]) for key in row) == 11
    assert [each["Station"] for each in table(site.exported("camtrapr"))] == ["A"]
    again = read_deployments(site.folder / "camtrapr-stations").sheet.rows[0]
    assert len(again.fields["downtime"]) == 11
