"""What nobody looked at, or could not name, is neither effort nor an absence."""

import os
import re
from datetime import date, datetime

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import add_labels
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey import deployment_edits, editing
from edge_agoe.survey.metadata import describe_project
from edge_agoe.survey.report import render_report
from tests.site import on, picture, table

SHEET = """deployment,folder,lat,lon,timezone,start,end
A,north,60,8,+1,2025-03-01,{end}
B,south,61,9,+1,2025-03-01,{end}
"""
FOX = Selection(species=["fox"])
WEEKLY = ["03-03 10:00", "03-10 10:00", "03-17 10:00", "03-24 10:00"]


def daily(month, first, last):
    return [f"{month:02}-{day:02} 10:00" for day in range(first, last + 1)]


def label(site, images, species, **more):
    add_labels(site.store, dict.fromkeys(images, Label(frozenset([species]), **more)), "test")


def history(site, selection=FOX):
    """A letter for each week, with - for NA."""
    rows = table(site.exported("detection-history", selection))
    return {row["site"]: "".join(list(row.values())[1:]).replace("NA", "-") for row in rows}


def nights(site, selection=EVERYTHING):
    return [row["trap_nights"] for row in table(site.exported("effort", selection))]


@pytest.fixture
def march(site):
    """Four weeks at two sites. A fox came in the first, and a deer in each of the others."""
    site.import_deployments(SHEET.format(end="2025-03-28"))
    for folder in ("north", "south"):
        fox, *deer = site.read_card(WEEKLY, folder, formatted=False, scene=folder)
        label(site, [fox], "fox")
        label(site, deer, "deer")
    assert history(site) == {"A": "1000", "B": "1000"}
    return site


@pytest.fixture
def season(site):
    """214 nights. A fell silent after 17 of them, and B's card was never read."""
    site.import_deployments(SHEET.format(end="2025-10-01"))
    label(site, site.read_card(daily(3, 2, 17), "north"), "fox")
    return site


def add_frame(site, name, moment):
    site.ingest([site.put(name, picture(name, moment and on(moment), scene="north"))])
    return [site.store.records.newest_images(EVERYTHING, None, 1)[0]]


def test_an_unread_card_and_a_silent_camera_are_in_no_tables_effort(season, caplog):
    assert history(season) == {"A": "111" + "-" * 28, "B": "-" * 31}
    assert "No card of B has been read" in caplog.text
    assert "A has no picture dated 2025-03-18 to 2025-10-01" in caplog.text
    rows = table(season.exported("effort", Selection(by_ranger=True, min_confidence=0.9)))
    assert [(r["trap_nights"], r["unobserved_nights"], r["downtime_nights"]) for r in rows] == [
        ("16.5", "197.5", "0"),
        ("0", "214", "0"),
    ]
    assert [each.trap_nights for each in season.deployments().values()] == [16.5, 0]
    assert set(table(season.exported("detection-effort"))[1].values()) == {"B", "NA"}
    stations = table(season.exported("camtrapr-stations"))
    assert [(row["Problem1_from"], row["Problem1_to"]) for row in stations] == [
        ("2025-03-18", "2025-10-01"),
        ("2025-03-01", "2025-10-01"),
    ]
    describe_project(season.store, title="Hills", contact="The park", sampling_design="targeted")
    season.store.metadata.list_species({"fox": "Vulpes vulpes"})
    (row,) = table(season.exported("camtrap-dp") / "deployments.csv")
    assert (row["deploymentID"], row["deploymentEnd"]) == ("A", "2025-03-18T00:00:00+01:00")
    report = render_report(season.station, EVERYTHING, 30)
    assert "No card of B has been read" in report
    assert f"<td>{100 * 16 / 16.5:.0f}</td>" in report


def test_a_user_can_say_that_a_quiet_camera_ran(season):
    season.run("deployments", "edit", "A", "B", "--ran-until", "2025-10-01")
    assert (nights(season), history(season)["B"]) == (["214", "214"], "0" * 31)
    season.import_deployments("deployment,ran until\nA,2025-04-30")
    assert nights(season) == ["60.5", "214"]


def test_a_card_that_was_read_and_held_nothing_counts_until_an_image_comes(season, tmp_path):
    (tmp_path / "DCIM").mkdir()
    deployment_edits.deployment_to_watch(season.store, "B", [tmp_path / "absent"])
    assert nights(season)[1] == "0"
    for name in "AB":
        deployment_edits.deployment_to_watch(season.store, name, [tmp_path])
    assert (nights(season), history(season)["B"]) == (["16.5", "214"], "0" * 31)
    editing.undo(season.store)
    assert nights(season)[1] == "0"
    deployment_edits.deployment_to_watch(season.store, "B", [tmp_path])
    season.read_card(daily(3, 2, 9), "south")
    assert nights(season)[1] == "8.5"


def test_the_month_of_a_card_that_is_missing_between_two_others_is_not_effort(site):
    site.import_deployments(SHEET.format(end="2025-05-31"))
    site.read_card(daily(3, 1, 31)[::3], "north")
    site.read_card(daily(5, 1, 31)[::3], "north")
    assert site.deployments()["A"].unobserved == [("2025-04-01", "2025-04-30")]
    assert nights(site)[0] == "61"


def test_a_card_whose_clock_was_wrong_gives_no_zeros(site, caplog):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    label(site, site.read_card(["01-01 10:00", "01-09 10:00"], into="A"), "fox")
    assert history(site)["A"] == "----"
    assert "A has 2 image(s) outside its dates" in caplog.text


def test_no_rate_rests_on_dates_that_nobody_gave(site, caplog):
    label(site, site.read_card(WEEKLY), "fox")
    remedy = "edge-agoe deployments edit --start DATE --end DATE -- 1"
    assert (nights(site), site.deployments()["1"].trap_nights) == ([""], None)
    assert remedy in caplog.text
    with pytest.raises(Refusal, match="--start"):
        history(site)
    report = render_report(site.station, EVERYTHING, 30)
    assert remedy in report
    assert "<td>4</td><td>–</td><td>–</td>" in re.sub(r">\s+<", "><", report)
    deployment_edits.describe(site.store, "1", {"start": "2025-03-01"})
    assert nights(site) == nights(site, Selection(until=date(2025, 3, 30))) == [""]
    assert nights(site, Selection(until=date(2025, 3, 10))) == ["9.5"]


@pytest.mark.parametrize(
    ("species", "machine"),
    [("animal", True), ("animal", False), ("can't tell", False), ("canidae family", True)],
)
def test_an_animal_that_has_no_species_is_not_an_absence(site, species, machine):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    label(site, site.read_card(WEEKLY, "north"), "empty")
    add_frame(site, "north/late.jpg", "03-12 10:00")
    source = "machine" if machine else "ranger"
    (site.folder / "in.csv").write_text(f"file,label,label_source\nlate.jpg,{species},{source}")
    site.label_from(site.folder / "in.csv")
    assert history(site)["A"] == "0-00"


def test_a_frame_with_no_species_is_accounted_for_by_the_animal_that_is_named_beside_it(march):
    label(march, add_frame(march, "north/beside.jpg", "03-17 10:00:05"), "can't tell")
    assert history(march)["A"] == "1000"


def test_frames_with_no_answer_are_not_an_absence(site):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    site.read_card(WEEKLY[1:3], "north")
    assert history(site)["A"] == "0--0"


@pytest.mark.parametrize("filters", [{"by_ranger": True}, {"min_confidence": 0.9}])
def test_a_frame_that_a_filter_leaves_out_is_not_an_absence(march, filters):
    frames = {"03-12 10:00": "fox", "03-17 10:00:05": "deer", "03-26 10:00": "empty"}
    for number, (moment, species) in enumerate(frames.items()):
        images = add_frame(march, f"north/{number}.jpg", moment)
        label(march, images, species, machine=True, confidence=0.6)
    assert history(march, Selection(["fox"], guesses=True))["A"] == "1100"
    assert history(march, Selection(["fox"], guesses=True, **filters)) == {"A": "1-0-", "B": "1000"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG_0001.AVI", "1-00"),  # of the same trigger as the second week's frame
        ("IMG_0001.WAV", "1000"),
        ("VID_0004.AVI", "1---"),  # nothing is numbered like it
        ("IMG_0009.JPG", "100-"),
        ("videos/IMG_0001.MP4", "1---"),
    ],
)
def test_a_file_that_failed_leaves_the_time_between_its_neighbours_open(march, name, expected):
    march.ingest([march.put(f"north/{name}", b"not a picture")])
    assert history(march) == {"A": expected, "B": "1000"}


def test_a_failed_file_between_two_frames_may_be_from_any_day_between_them(site):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    for number, moment in zip((8, 9, 11, 12), WEEKLY, strict=True):
        label(site, add_frame(site, f"north/{number}.jpg", moment), "deer")
    site.ingest([site.put("north/10.jpg", b"")])
    assert (history(site)["A"], nights(site)[0]) == ("0--0", "27")


def test_a_failed_file_has_its_own_time_where_the_cards_files_have_kept_theirs(site):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    files = {f"{n}.jpg": (moment, picture(n, on(moment))) for n, moment in enumerate(WEEKLY)}
    for name, (moment, data) in (files | {"clip.avi": ("03-18 10:00", b"")}).items():
        saved = datetime.fromisoformat(f"2025-{moment}").timestamp()
        os.utime(site.put(f"north/{name}", data), (saved, saved))
    site.ingest()
    site.label_rows([(name, "deer") for name in files])
    assert history(site)["A"] == "00-0"


def test_the_nights_of_files_that_were_left_unread_on_a_card_are_not_effort(site):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    label(site, site.read_card(WEEKLY[:2], "north"), "deer")
    assert (history(site)["A"], nights(site)[0]) == ("0000", "27")
    site.ingest([site.put(f"north/IMG_{number:04}.JPG", b"") for number in (2, 3)])
    assert (history(site)["A"], nights(site)[0]) == ("0---", "9.5")


def test_a_failed_file_is_put_to_its_own_card_where_all_cards_come_to_one_path(site, caplog):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    label(site, site.read_card(WEEKLY[:3], into="A"), "deer")
    site.ingest([site.put("DCIM/100RECNX/IMG_0007.JPG", b"")])
    label(site, site.read_card(WEEKLY, into="B"), "deer")
    assert history(site) == {"A": "00--", "B": "0000"}
    assert "A has 1 file(s) that could not be read" in caplog.text


def test_an_undated_frame_leaves_only_its_own_species_open(march):
    label(march, add_frame(march, "north/IMG_0005.JPG", None), "fox")
    assert history(march) == {"A": "100-", "B": "1000"}
    assert history(march, Selection(["badger"]))["A"] == "0000"


def test_an_unassigned_card_may_be_from_any_camera_that_had_no_other_card_then(site):
    site.import_deployments(SHEET.format(end="2025-03-28"))
    label(site, site.read_card(WEEKLY, "north"), "deer")
    label(site, site.read_card(WEEKLY[:2], "south"), "deer")
    label(site, site.read_card(WEEKLY[2:3], "unnamed"), "fox")
    assert history(site) == {"A": "0000", "B": "00-0"}
