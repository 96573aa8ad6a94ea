"""The ranger's page, in a real browser, at the size of a phone and of a desktop."""

import pytest
from playwright.sync_api import expect

from edge_agoe.boxes import Box
from edge_agoe.serving.scorer import rescore_all
from tests.detectors import LEFT, RIGHT, see
from tests.site import picture, wait_until

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=60_000)


@pytest.fixture
def visit(browser):
    """A page that fails the test on a console error, or on a request to anywhere else."""
    contexts, faults = [], []

    def visit(link, size):
        contexts.append(browser.new_context(**size))
        page = contexts[-1].new_page()
        page.on("console", lambda said: faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.url.startswith(link) or faults.append(asked.url))
        page.goto(link)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def settled(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    return page


def tap(page, name):
    page.get_by_role("button", name=name).first.click()
    settled(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def search(page, text):
    page.keyboard.type(f"/{text}")
    press(page, "Enter")


def go(page, tab):
    page.get_by_role("link", name=tab).click()
    expect(page.get_by_role("link", name=tab)).to_have_attribute("aria-current", "true")
    settled(page)


def shown(page):
    return int(page.locator("#event").get_attribute("data-event"))


def labels_of(site, event):
    return [(each.label, each.count) for each in site.records() if each.event == event]


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_ranger_labels_corrects_undoes_adds_a_species_and_sees_predictions_change(
    site, visit, size, tmp_path
):
    site.teach(1, 9)
    site.put_scenes(10, 24)
    site.ingest()
    page = settled(visit(site.start_review(), size))
    expect(page.locator("#event-why")).to_contain_text("Unlike anything")
    yellow = [16, 20, 24]
    first = shown(page)
    assert first in yellow
    page.screenshot(path=tmp_path / "queue.png")

    page.get_by_role("searchbox").fill(MARKUP)
    tap(page, f"Add “{MARKUP}”")
    expect(page.get_by_role("status").first).to_contain_text(f"{MARKUP} is new")
    assert labels_of(site, first) == [(MARKUP, None)] * 4
    other = min(set(yellow) - {first})
    wait_until(lambda: {r.prediction for r in site.records() if r.event == other} == {MARKUP}, "it")

    second = shown(page)
    assert second != first
    guess = page.locator("#confirm").inner_text()
    tap(page, "Confirm")  # one action
    assert all(label in guess for label, _ in labels_of(site, second))
    tap(page, "Undo")
    assert (shown(page), labels_of(site, second)) == (second, [(None, None)] * 4)

    go(page, "Browse")
    page.locator("[name=species]").select_option(MARKUP)
    expect(page.locator("#cards b")).to_have_text([MARKUP] * 3)
    page.locator("[name=checked]").select_option("yes")
    page.locator("#cards a:only-child").click()
    expect(page.locator("#event")).to_be_visible()
    tap(settled(page), "Frame")
    page.locator("#strip button").last.click()
    tap(page, "empty")
    for name in ("Event", "More", "More", "green bird"):
        tap(page, name)
    assert labels_of(site, first) == [("green bird", "2")] * 3 + [("empty", None)]
    expect(page.locator(f"[href='#event/{first}'] b")).to_have_text("green bird ×2")

    go(page, "Progress")
    expect(page.locator("#progress")).to_contain_text("rangers have labelled 40")
    expect(page.locator("#months tr")).to_contain_text(["2025-01"])
    expect(page.locator("#by-species")).to_contain_text("green bird")


@pytest.mark.slow
def test_the_keyboard_alone_is_enough_on_a_new_station(site, visit):
    site.put_scenes(1, 4)
    site.ingest()
    page = settled(visit(site.start_review(), DESKTOP))
    expect(page.locator("#confirm")).to_be_disabled()
    press(page, "z", "b")
    expect(page.locator("#picture")).to_have_css("filter", "brightness(2)")
    width = page.locator("#stage").bounding_box()["width"]
    assert page.locator("#picture").bounding_box()["width"] == pytest.approx(3 * width, abs=1)
    first = shown(page)
    search(page, "Écureuil")
    second = shown(page)
    press(page, "s")
    third = shown(page)
    press(page, "f", "1", "e", "f")
    search(page, "ecu")
    assert labels_of(site, first) == [("écureuil", None)] * 4
    assert labels_of(site, second) == [(None, None)] * 4
    assert [label for label, _ in labels_of(site, third)] == [
        "écureuil",
        "empty",
        *["écureuil"] * 2,
    ]
    last = shown(page)
    press(page, "f", "ArrowLeft", "1", "+", "a")
    search(page, "fox")
    press(page, "f", "e")
    assert labels_of(site, last) == [("empty", None)] * 3 + [("fox; écureuil", "; 1")]
    expect(page.get_by_text("No event is waiting")).to_be_visible()
    press(page, "u", "u")
    assert (shown(page), labels_of(site, third)) == (third, [(None, None)] * 4)


def test_the_grid_confirms_many_empties_and_passes_over_those_that_are_not(site, visit):
    for number in range(24):
        tint = "grey" if number > 1 else "red"
        site.put(f"{number:02}.jpg", picture(number, 1000 * number, tint=tint))
    site.ingest()
    site.label_rows([(f"{n:02}.jpg", "empty" if n > 1 else "fox") for n in range(8)])
    rescore_all(site.station)
    called = [r.file for r in site.records() if r.prediction == "empty" and not r.label]
    assert len(called) > 8
    page = settled(visit(site.start_review(), PHONE))
    go(page, "Empties")
    tap(page, called[0])
    tap(page, f"Confirm {len(called) - 1} empty")
    assert [site.labels()[file] for file in called] == [None] + ["empty"] * (len(called) - 1)
    tap(page, "Undo")
    assert {site.labels()[file] for file in called} == {None}


def test_the_report_stands_alone_and_tells_rangers_from_machines(site, visit, tmp_path):
    site.teach(1, 6)
    rows = site.put_scenes(7, 12)
    site.ingest()
    site.label_rows([(file, MARKUP) for file, _ in rows[:4]] + rows[4:8])
    site.run("camera", "set", "1", "--site", MARKUP)
    site.run("report", "--output", tmp_path / "report.html", "--independence", "1")
    page = visit((tmp_path / "report.html").as_uri(), PHONE)
    totals = dict(
        zip(
            *(
                page.locator(f"#totals tbody {part}").all_inner_texts()
                for part in ("a", "td:nth-child(2)")
            ),
            strict=True,
        )
    )
    assert totals == {"red bird": "2", "green bird": "3", "blue bird": "2", MARKUP: "1"}
    by_machine = page.locator("#totals tbody td:nth-child(3)").all_inner_texts()
    assert sum(map(int, by_machine)) == 4
    assert page.locator("svg rect.machine").count() > 0
    assert page.evaluate("[...document.images].map((each) => each.naturalWidth)")[0] == 96
    expect(page.locator("#accuracy tbody tr").last.locator("td")).to_contain_text(
        ["%", "to", "8", "2"]
    )
    expect(page.locator("#confusions tbody tr").first).to_contain_text(f"{MARKUP}red bird")


@pytest.mark.parametrize(
    "size", [pytest.param(PHONE, marks=pytest.mark.slow), DESKTOP], ids=["phone", "desktop"]
)
def test_a_ranger_zooms_to_the_animal_drops_a_box_and_draws_one(detecting, visit, size, tmp_path):
    see(detecting, (0, ("red", LEFT), ("red", RIGHT)), (1,))
    page = settled(visit(detecting.start_review(), size))
    boxes, stage = page.locator("#boxes rect"), page.locator("#stage").bounding_box()
    expect(boxes).to_have_count(2)
    expect(page.locator("#confirm")).to_be_disabled()  # "animal" is no answer
    expect(page.locator("#count")).to_have_text("×2")
    page.screenshot(path=tmp_path / "boxes.png")

    tap(page, "Zoom")
    best = boxes.first.bounding_box()
    assert max(best["width"] / stage["width"], best["height"] / stage["height"]) > 0.6
    assert stage["x"] <= best["x"] < best["x"] + best["width"] <= stage["x"] + stage["width"]
    assert stage["y"] <= best["y"] < best["y"] + best["height"] <= stage["y"] + stage["height"]
    tap(page, "Zoom")

    tap(page, "Boxes")
    left, right = sorted((each.bounding_box() for each in boxes.all()), key=lambda box: box["x"])
    for box in (left, right):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(boxes).to_have_count(0)
    page.mouse.move(right["x"], right["y"])
    page.mouse.down()
    page.mouse.move(right["x"] + right["width"], right["y"] + right["height"], steps=3)
    page.mouse.up()
    expect(boxes).to_have_count(1)
    search(page, "fox")
    (drawn,) = detecting.store.labels.current(1).boxes["fox"]
    assert drawn.overlap(Box(*RIGHT)) > 0.8
    assert detecting.store.labels.of(2) == {"empty"}


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_ranger_names_a_group_of_look_alikes_but_for_one_that_is_left_out(detecting, visit, size):
    for number, colour in enumerate(["red", "yellow"] * 8):
        see(detecting, (3600 * number, (colour, (LEFT, RIGHT)[number // 2 % 2])))
    page = settled(visit(detecting.start_review(), size))
    go(page, "Groups")
    rows = page.locator("#group-rows > .row").count()
    expect(page.locator("#confirm-group")).to_be_disabled()
    tap(page, "Leave out row 2")
    page.get_by_placeholder("Species").fill(MARKUP)
    tap(page, f"Name {rows - 1} events")
    assert list(detecting.labels().values()).count(MARKUP) == rows - 1
    tap(page, "Undo")
    assert set(detecting.labels().values()) == {None}
    assert page.locator("#group-rows > .row").count() == rows


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_ranger_answers_for_two_cards_tags_an_animal_and_cannot_tell_another(site, visit, size):
    site.read_card(["03-01 10:00"], scene="ridge")
    site.run("deployments", "edit", "1", "--name", MARKUP)
    site.read_card(["04-01 10:00"], scene="ridge")
    site.read_card(["04-01 10:00"], scene="ford")
    page = settled(visit(site.start_review(), size))
    page.get_by_role("link", name="2 cards unassigned").click()
    expect(page.get_by_text(f"It looks like {MARKUP}")).to_be_visible()
    settled(page)
    tap(page, "Assign")
    assert site.places() == [MARKUP, MARKUP, None]
    tap(page, "Undo")
    assert site.places() == [MARKUP, None, None]
    tap(page, "Assign")
    page.get_by_label("Its name").fill("Ford")
    tap(page, "Assign")
    assert site.places() == [MARKUP, MARKUP, "Ford"]

    go(page, "Queue")
    expect(page.locator("#question")).to_be_hidden()
    first = shown(page)
    page.locator("#tags summary").click()
    for label, value in (
        ("Sex", "female"),
        ("Identified by", "Ranger 1"),
        ("Another field", "Collar"),
    ):
        page.get_by_label(label).fill(value)
    press(page, "Enter")
    page.get_by_label("Collar").fill(MARKUP)
    press(page, "Enter")
    search(page, "deer")
    second = shown(page)
    tap(page, "t tell")
    rows = {each.event: vars(each) for each in site.records()}
    said = [
        [rows[n].get(key) for key in ("label", "sex", "tag:Collar", "identified_by")]
        for n in (first, second)
    ]
    assert said == [["deer", "female", MARKUP, "Ranger 1"], ["can't tell", None, None, "Ranger 1"]]
