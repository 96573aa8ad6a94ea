"""Steps that a new user takes, after which the page must still show what they expect."""

from playwright.sync_api import expect

from edge_agoe.store.selection import Selection
from tests.browser import (
    PHONE,
    choose,
    confirm,
    go,
    labels_of,
    notice,
    open_event,
    press,
    settled,
    tap,
)
from tests.detectors import LEFT, see, teach


def test_a_deployment_gets_its_position_and_a_mistake_is_told_in_the_pages_words(site, visit):
    site.teach(1, 3)
    page = visit(site.start_review(), PHONE)
    go(page, "Progress")
    expect(page.locator("#labels tr")).to_contain_text(["Species", "blue bird4", "green bird4"])
    go(page, "Sites")
    page.locator("#deployments summary").click()
    page.get_by_label("Site", exact=True).fill(" ")
    tap(page, "Save")
    expect(notice(page)).to_contain_text("The site must have")
    for name, text in {
        "Site": "Oak",
        "Latitude": "1°30'S",
        "Longitude": "2,5",
        "Time zone of the clock": "+03:00",
    }.items():
        page.get_by_label(name, exact=True).fill(text)
    tap(page, "Save")
    expect(notice(page)).to_contain_text("Saved")
    own = site.deployments()["1"]
    assert (own.site, own.latitude, own.longitude, own.timezone) == ("Oak", -1.5, 2.5, "+03:00")


def test_nothing_that_was_typed_or_boxed_is_lost_on_the_way(detecting, visit):
    teach(detecting, events=2)
    first, *_ = see(detecting, *[(10**6 + n, *[("red", LEFT)] * (n < 2)) for n in range(3)])
    link = detecting.start_review()
    page = open_event(visit(link, PHONE), link, first.event)
    guess = page.locator("#strip .caption").first.inner_text()
    last_row = page.locator("#species button").last.bounding_box()
    assert last_row["y"] + last_row["height"] < page.locator("#bar").bounding_box()["y"]
    choose(page, "yellow deer")
    press(page, "+", "t")
    page.get_by_label("Comment").fill("limps")
    page.locator("#strip .caption").last.click()
    confirm(page)
    assert labels_of(detecting, first.event) == [("yellow deer", "2")] * 3
    assert detecting.records()[-1].comment == "limps"
    tap(page, "Undo")
    assert guess.startswith("red deer")
    expect(page.locator("#strip .caption").first).to_contain_text("red deer ×2")
    expect(page.get_by_label("Comment")).to_have_value("limps")
    choose(page, "yellow deer")
    tap(page, "2nd species")
    page.get_by_role("searchbox").fill("oxpecker")
    tap(page, "Add")
    captions = page.locator("#strip .caption")
    assert captions.evaluate_all("all => all.every((each) => each.scrollWidth <= each.clientWidth)")
    confirm(page)
    boxes = {
        each.species: len(each.boxes) for each in detecting.store.records.get(first.image).labels
    }
    assert boxes == {"yellow deer": 1, "oxpecker": 0}
    open_event(page, link, first.event)
    page.locator("#strip .tile > button:first-child").last.click()
    tap(page, "Zoom")
    expect(page.locator("#boxes rect")).to_have_count(1)
    assert page.locator("#stage").bounding_box()["height"] > PHONE["viewport"]["height"] / 2


def test_browse_filters_what_its_cards_show_and_keeps_its_filters(site, visit):
    rows = site.teach(1, 6)
    site.label_rows([(file, "empty") for file, _ in [*rows[:4], rows[4]]])
    later = site.put_scenes(7, 8)
    site.ingest()
    site.label_rows(later[:1])

    def events(**filters):
        return [each["event"] for each in site.views().browse(Selection(**filters), None)["events"]]

    assert (events(species=["empty"]), events(by_ranger=False)) == ([1], [8])
    assert 7 not in events(max_confidence=0.999)
    page = visit(site.start_review(), PHONE)
    go(page, "Browse")
    page.locator("#filters [name=species]").select_option("empty")
    expect(settled(page).locator("#cards b")).to_have_text(["empty"])
    go(page, "Progress")
    go(page, "Browse")
    expect(page.locator("#filters [name=species]")).to_have_value("empty")
