"""A card finds its deployment, or waits. None is merged with another camera's in silence."""

import shutil
import time

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.status import unassigned_cards
from edge_agoe.survey import deployment_edits
from edge_agoe.survey.clock_shift import shift_clocks
from tests.site import picture

MARCH = [f"03-{day:02} 10:00" for day in range(2, 8)]
APRIL = [f"04-{day:02} 10:00" for day in range(2, 8)]


def questions(site):
    return {card.name: (card.images, card.suggestion) for card in unassigned_cards(site.store)}


def test_two_cards_at_one_path_are_two_cameras_and_a_question(site):
    for name, seconds in (("a", 0), ("b", 5)):
        for number in range(3):
            site.put(f"IMG_{number}.JPG", picture(f"{name}{number}", seconds + 10 * number))
        site.run("watch", site.inbox, "--once", "--no-learn")
    assert [(r.camera, r.event, r.deployment) for r in site.records()] == [
        *[(1, 1, "1")] * 3,
        *[(2, 2, None)] * 3,
    ]
    assert "Which deployment is card-2 from?" in site.run("status").stdout
    site.run("watch", site.inbox, "--once", "--no-learn", "--deployment", "South")
    assert site.places() == ["1"] * 3 + ["South"] * 3


def test_a_card_that_overwrites_part_of_another_is_a_new_one(site):
    site.read_card(MARCH)
    site.put("DCIM/100RECNX/IMG_0000.JPG", picture("other", 0))
    site.put("DCIM/100RECNX/IMG_0001.JPG", picture("camera", 1))
    site.ingest()
    assert questions(site) == {"card-2": (2, None)}


def test_a_card_that_comes_back_with_more_on_it_goes_on_wherever_it_is_mounted(site):
    site.read_card(MARCH, "north/DCIM")
    kept = shutil.move(site.inbox / "north", site.folder / "north")
    site.read_card(MARCH, "north/DCIM")
    shutil.rmtree(site.inbox / "north")
    shutil.copytree(kept, site.inbox / "north")
    site.read_card(APRIL[:2], "north/DCIM", formatted=False)
    (site.inbox / "north").rename(site.inbox / "elsewhere")
    site.read_card(APRIL[2:], "elsewhere/DCIM", formatted=False)
    assert site.places() == ["1"] * 6 + [None] * 6 + ["1"] * 6


@pytest.mark.parametrize("folder", ["card/DCIM", "A1B2-C3D4/DCIM"])
def test_a_formatted_card_is_known_by_its_serial_number_or_suggested_by_its_scene(site, folder):
    site.read_card(MARCH, "card/DCIM", serial="7", scene="ridge")
    site.read_card(APRIL, folder, serial="7", scene="ridge")
    site.read_card(MARCH, "card/DCIM", scene="ford")
    site.read_card(APRIL, folder, scene="ford")
    assert site.places() == ["1"] * 12 + ["2"] * 6 + [None] * 6
    assert questions(site) == {"card-3": (6, "2")}
    deployment_edits.accept(site.store, [])
    assert site.places() == ["1"] * 12 + ["2"] * 12


def test_a_camera_that_shows_another_scene_may_have_been_moved(site):
    site.read_card(MARCH, "ridge", serial="7", scene="ridge")
    site.read_card(APRIL, "valley", serial="7", scene="valley")
    assert [(r.camera, r.deployment) for r in site.records()] == [(1, "1")] * 6 + [(1, None)] * 6


def test_a_camera_that_sends_each_frame_to_a_folder_that_is_emptied_stays_one(site):
    now = int(time.time()) - 1735689600
    for number in range(4):
        path = site.put(
            "latest.jpg" if number % 2 else f"{number}.jpg", picture(number, now + number)
        )
        site.ingest()
        path.unlink()
    assert [(r.deployment, r.event) for r in site.records()] == [("1", 1)] * 4


SHEET = """deployment,site,camera,folder,start,end
R,Ridge,S100,,2025-03-01,2025-04-01
V,Valley,S100,,2025-04-01,2025-05-01
F,Ford,two,cards/ford,2025-03-01,2025-05-01
M,Marsh,three,,2025-03-01,2025-05-01
"""
CARDS = [
    (["03-05 10:00", "04-05 10:00"], "slot", {"serial": "s100"}, ["R", "V"]),
    (["04-01 09:00"], "slot", {"serial": "S100"}, ["V"]),
    (["02-28 20:00", "03-05 10:00"], "cards/Ford/march/DCIM/100EK113", {}, ["F", "F"]),
    (["03-05 10:00"], "marsh", {}, ["M"]),
    (["03-05 10:00", "07-01 10:00"], "2025/three", {}, ["M", None]),
    (["03-05 10:00"], "slot", {}, [None]),
    (["03-05 10:00"], "slot", {"serial": "S200"}, [None]),
    (["03-05 10:00"], "cards/ford", {"serial": "S100"}, [None]),
    (["06-05 10:00"], "slot", {"serial": "S100"}, [None]),
]


@pytest.mark.parametrize(("moments", "folder", "camera", "expected"), CARDS)
def test_a_card_finds_its_deployment_whether_the_sheet_comes_first_or_last(
    make_site, moments, folder, camera, expected
):
    first, last = make_site(), make_site()
    first.import_deployments(SHEET)
    for site in (first, last):
        site.read_card(moments, folder, **camera)
    last.import_deployments(SHEET)
    assert first.places() == last.places() == expected


def test_two_cards_cannot_have_been_in_one_camera_at_once(site):
    site.import_deployments(SHEET)
    site.read_card(["03-02 10:00", "03-20 10:00"], "cards/ford")
    site.read_card(["03-10 10:00", "03-25 10:00"], "cards/ford")
    site.read_card(["03-01 10:00", "03-22 10:00"], "cards/ford")
    site.read_card(["04-10 10:00"], "cards/ford")
    site.import_deployments(SHEET)
    assert site.places() == ["F", "F", None, None, None, None, "F"]


def test_an_answer_teaches_the_serial_number_to_the_other_cards(site):
    site.import_deployments(SHEET)
    site.read_card(MARCH[:1], "a", serial="S300")
    deployment_edits.reassign(site.store, "card-5", "M")
    site.read_card(APRIL[:1], "b", serial="S300")
    site.read_card(APRIL[:1], "marsh", serial="S400")
    assert site.places() == ["M", "M", None]


def test_a_date_is_enough_only_for_the_first_card_of_the_only_camera_that_was_out(site):
    site.import_deployments(
        "deployment,start,end\nA,2025-03-01,2025-03-31\nB,2025-04-01,2025-04-30"
    )
    site.read_card(APRIL[:2])
    site.read_card(APRIL[2:3])
    assert site.places() == ["B", "B", None]


def test_a_name_that_the_list_lacks_is_refused_and_a_named_card_follows_its_camera(site):
    site.import_deployments(SHEET)
    with pytest.raises(Refusal, match="no deployment 'Q'"):
        deployment_edits.deployment_to_watch(site.store, "Q", [site.inbox])
    site.read_card(["03-05 10:00", "04-05 10:00", "09-01 10:00"], into="V")
    assert site.places() == ["R", "V", "V"]
    assert site.deployments()["V"].images_outside_dates == 1


def test_a_clock_that_is_still_wrong_is_corrected_only_since_it_went_wrong(site):
    site.read_card(["06-02 01:00"], serial="7")
    shift_clocks(site.store, ["1"], 12 * 3600, "2025-06-01", ongoing=True)
    site.read_card(["01-10 01:00"], serial="7")
    site.read_card(["07-10 01:00"], serial="7")
    assert [r.captured_at[5:13] for r in site.records()] == ["06-02T13", "01-10T01", "07-10T13"]


def test_two_folders_side_by_side_stay_two_deployments_though_they_look_alike(site):
    site.read_card(MARCH, "march", scene="ridge")
    site.read_card(APRIL, "april", scene="ridge", formatted=False)
    assert [(d.unassigned, d.suggestion) for d in site.deployments().values()] == [
        (False, None),
        (False, "1"),
    ]
