"""The ranger's jobs, in a real browser, at the size of a phone and of a laptop."""

import pytest
from playwright.sync_api import expect

from edge_agoe.predict.settle import settle_all
from edge_agoe.records.boxes import Box
from tests.browser import (
    DESKTOP,
    MARKUP,
    PHONE,
    choose,
    confirm,
    give_name,
    go,
    labels_of,
    notice,
    press,
    search,
    settled,
    shown,
    tap,
    violations,
)
from tests.detectors import LEFT, RIGHT, see
from tests.site import picture, wait_until

sizes = pytest.mark.parametrize(
    "size", [PHONE, pytest.param(DESKTOP, marks=pytest.mark.slow)], ids=["phone", "desktop"]
)


@sizes
def test_a_ranger_labels_corrects_undoes_adds_a_species_and_sees_predictions_change(
    site, visit, size
):
    site.teach(1, 9)
    site.put_scenes(10, 24)
    site.ingest()
    page = visit(site.start_review(), size)
    expect(page.locator("#event-why")).to_contain_text("Unlike anything")
    expect(page.locator("#event-title")).to_contain_text("4 frames")
    yellow, first = {16, 20, 24}, shown(page)
    assert first in yellow

    page.get_by_role("searchbox").fill(MARKUP)
    tap(page, f"Add “{MARKUP}”")
    assert labels_of(site, first) == [(None, None)] * 4
    confirm(page)
    expect(notice(page)).to_contain_text(f"{MARKUP} is new")
    assert labels_of(site, first) == [(MARKUP, None)] * 4
    other = min(yellow - {first})
    wait_until(lambda: {r.prediction for r in site.records() if r.event == other} == {MARKUP}, "it")

    second, guess = shown(page), page.locator("#confirm").inner_text()
    confirm(page)
    assert all(label in guess for label, _ in labels_of(site, second))
    tap(page, "Undo")
    assert (shown(page), labels_of(site, second)) == (second, [(None, None)] * 4)

    go(page, "Browse")
    page.locator("#filters [name=species]").select_option(MARKUP)
    expect(page.locator("#cards b")).to_have_text([MARKUP] * 3)
    settled(page).locator("[name=checked]").select_option("yes")
    expect(page.locator("#cards b")).to_have_count(1)
    page.locator("#cards a").click()
    expect(page.locator("#event")).to_be_visible()
    page.locator("#strip .caption").last.click()
    choose(page, "green bird")
    tap(page, "More")
    tap(page, "More")
    confirm(page)
    assert labels_of(site, first) == [("green bird", "2")] * 3 + [("empty", None)]

    go(page, "Progress")
    expect(page.locator("#progress")).to_contain_text("rangers have labelled 40")
    expect(page.locator("#checks")).to_contain_text(
        "40 labelled images, 4 checked a guess. The other 36"
    )
    expect(page.locator("#months tr")).to_contain_text(["2025-01"])


def test_the_keyboard_alone_is_enough_on_a_new_station(site, visit):
    site.put_scenes(1, 3)
    site.ingest()
    page = visit(site.start_review(), DESKTOP, reduced_motion="reduce")
    expect(page.locator("#confirm")).to_be_disabled()
    press(page, "z", "b")
    expect(page.locator("#picture")).to_have_css("filter", "brightness(2)")
    width = page.locator("#stage").bounding_box()["width"]
    assert page.locator("#picture").bounding_box()["width"] == pytest.approx(3 * width, abs=1)
    first = shown(page)
    search(page, "Écureuil")
    expect(page.locator("#confirm")).to_have_attribute("aria-disabled", "false")
    press(page, "Enter")
    second = shown(page)
    press(page, "s")
    third = shown(page)
    press(page, "1", "ArrowRight", "m", "ArrowRight", "f", "+", "a")
    search(page, "fox")
    expect(page.locator("#confirm")).to_have_attribute("aria-disabled", "false")
    press(page, "Enter")
    squirrel = ("écureuil", None)
    assert (labels_of(site, first), labels_of(site, second)) == ([squirrel] * 4, [(None, None)] * 4)
    assert labels_of(site, third) == [squirrel, ("empty", None), ("fox; écureuil", "; 1"), squirrel]
    expect(page.get_by_text("No event is waiting")).to_be_visible()
    press(page, "u", "u")
    assert (shown(page), labels_of(site, third)) == (first, [(None, None)] * 4)


def test_a_burst_plays_as_a_loop_and_the_next_event_is_loaded_ahead(site, visit):
    site.teach(1, 16)
    site.put_scenes(17, 19)
    site.ingest()
    page = visit(site.start_review(), DESKTOP)
    files = [each.file for each in site.records() if each.event == shown(page)]
    for file in [*files, files[0]]:
        page.wait_for_function(
            "(file) => document.getElementById('picture').alt === file", arg=file
        )
    fetched = """() => performance.getEntriesByType("resource")
        .filter(({ name }) => name.includes("/images/")).map(({ name }) => name.slice(-64))"""
    wait_until(lambda: len(set(page.evaluate(fetched))) == 8, "the next event's frames")
    early = set(page.evaluate(fetched))
    confirm(page)
    assert {each.sha256 for each in site.records() if each.event == shown(page)} < early


@sizes
def test_a_ranger_zooms_to_the_animal_drops_a_box_and_draws_one(detecting, visit, size):
    see(detecting, (0, ("red", LEFT), ("red", RIGHT)), (1,))
    page = visit(detecting.start_review(), size, reduced_motion="reduce")
    boxes, stage = page.locator("#boxes rect"), page.locator("#stage").bounding_box()
    expect(boxes).to_have_count(2)
    expect(page.locator("#confirm")).to_be_disabled()  # "animal" is no answer
    search(page, "fox")
    expect(page.locator(".count")).to_have_text("2 boxed")

    tap(page, "Zoom")
    best, stage = boxes.first.bounding_box(), page.locator("#stage").bounding_box()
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
    confirm(page)
    (drawn,) = detecting.store.labels.current(1).boxes["fox"]
    assert drawn.overlap(Box(*RIGHT)) > 0.8
    assert detecting.store.labels.of(2) == {"empty"}


@sizes
def test_a_ranger_names_a_group_of_look_alikes_but_for_one_row_and_one_frame(
    detecting, visit, size
):
    for number, colour in enumerate(["red", "yellow"] * 8):
        see(detecting, (3600 * number, (colour, (LEFT, RIGHT)[number // 2 % 2])))
    page = visit(detecting.start_review(), size)
    go(page, "Groups")
    rows = page.locator(".group-row").count()
    search(page, MARKUP)
    tap(page, "Leave out row 2")
    page.locator("#group-rows .tile").first.click()
    confirm(page)
    labels = list(detecting.labels().values())
    assert (labels.count(MARKUP), labels.count("empty")) == (rows - 2, 1)
    tap(page, "Undo")
    assert set(detecting.labels().values()) == {None}
    assert page.locator(".group-row").count() == rows


def test_one_confirm_takes_the_sure_events_with_one_row_corrected(site, visit):
    site.teach(1, 16)
    rows = dict(site.put_scenes(17, 28))
    site.ingest()
    page = visit(site.start_review(), PHONE)
    go(page, "Groups")
    expect(page.locator(".group-row")).to_have_count(12)
    corrected = [
        img.get_attribute("alt") for img in page.locator(".group-row").first.locator("img").all()
    ]
    page.locator(".group-row .name").first.click()
    choose(page, "can't tell")
    confirm(page)
    assert {file: site.labels()[file] for file in rows} == rows | dict.fromkeys(
        corrected, "can't tell"
    )


@sizes
def test_a_ranger_answers_for_two_cards_dates_a_deployment_and_tags_an_animal(site, visit, size):
    site.read_card(["03-01 10:00"], scene="ridge")
    site.run("deployments", "edit", "1", "--name", MARKUP)
    site.read_card(["04-01 10:00"], scene="ridge")
    site.read_card(["04-01 10:00"], scene="ford")
    page = visit(site.start_review(), size)
    give_name(page, "Ranger 1")
    page.get_by_role("link", name="2 cards unassigned").click()
    expect(page.get_by_text(f"It looks like {MARKUP}")).to_be_visible()
    tap(page, "Assign")
    assert site.places() == [MARKUP, MARKUP, None]
    tap(page, "Undo")
    assert site.places() == [MARKUP, None, None]
    tap(page, "Assign")
    page.get_by_label("Its name").fill("Ford")
    tap(page, "Assign")
    assert site.places() == [MARKUP, MARKUP, "Ford"]
    page.locator("#deployments summary").last.click()
    page.get_by_label("Start").last.fill("2025-03-22")
    page.get_by_label("End", exact=True).last.fill("2025-04-01")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#deployments summary").last).to_contain_text("10 trap-nights")

    go(page, "Queue")
    first = shown(page)
    search(page, "deer")
    page.locator("#tags summary").click()
    for label, value in (("Sex", "female"), ("Another field", "Collar"), ("Collar", MARKUP)):
        page.get_by_label(label).fill(value)
        press(page, "Enter")
    confirm(page)
    second = shown(page)
    choose(page, "can't tell")
    confirm(page)
    rows = {each.event: vars(each) for each in site.records()}
    said = [
        [rows[n].get(key) for key in ("label", "sex", "tag:Collar", "identified_by")]
        for n in (first, second)
    ]
    assert said == [["deer", "female", MARKUP, "Ranger 1"], ["can't tell", None, None, "Ranger 1"]]


@pytest.mark.parametrize(
    ("size", "theme", "text"),
    [
        (PHONE, "Sunlight", "Large"),
        pytest.param(DESKTOP, "Night", "Normal", marks=pytest.mark.slow),
        pytest.param(PHONE, "As the device", "Normal", marks=pytest.mark.slow),
    ],
    ids=["sunlight", "night", "plain"],
)
def test_every_view_fits_the_screen_and_passes_the_accessibility_checker(
    site, visit, size, theme, text
):
    site.teach(1, 16)
    site.put_scenes(17, 20)
    site.ingest(
        [
            *site.inbox.iterdir(),
            *(site.put(f"grey/{n}.jpg", picture(n, 1000 * n, tint="grey")) for n in range(8)),
        ]
    )
    site.label_rows([(f"grey/{n}.jpg", "empty") for n in range(4)])
    site.read_card(["03-01 10:00"], "grey")
    settle_all(site.station)
    page = visit(site.start_review(), size)
    page.locator("#you").click()
    page.get_by_label("Colours").select_option(theme)
    page.get_by_label("Text").select_option(text)
    found = violations(page)
    tap(page, "Done")
    page.locator("#tags summary").click()
    for tab in ("Queue", "Groups", "Empties", "Browse", "Sites", "Progress"):
        go(page, tab)
        expect(page.locator("#done")).to_be_hidden()
        found += [(tab, *each) for each in violations(page)]
        page.screenshot(path=site.folder / f"{tab}.png")
    assert found == []
