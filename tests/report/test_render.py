"""The report, as a reader sees it."""

from datetime import date
from itertools import combinations

import pytest
from playwright.sync_api import expect

from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.deployment_edits import describe
from edge_agoe.survey.report import render_report
from tests.browser import MARKUP, PHONE, violations
from tests.fleet import record
from tests.site import picture, table


@pytest.fixture
def read(site, browser):
    """It fails the test if the report asks for anything beside itself."""
    asked = []
    with browser.new_context(**PHONE) as context:
        page = context.new_page()
        page.on("request", lambda request: asked.append(request.url))

        def read(selection=EVERYTHING):
            (site.folder / "report.html").write_text(
                render_report(site.station, selection, 1), "utf-8"
            )
            page.goto((site.folder / "report.html").as_uri())
            return page

        yield read
    assert set(asked) == {(site.folder / "report.html").as_uri()}


def column(page, number):
    names, cells = (
        page.locator(f"#totals tbody {part}").all_inner_texts()
        for part in ("a", f"td:nth-child({number})")
    )
    return dict(zip(names, map(int, cells), strict=True))


def test_the_report_stands_alone_and_tells_rangers_from_machines(site, read):
    site.teach(1, 6)
    rows = site.put_scenes(7, 12)
    site.ingest()
    site.label_rows([(file, MARKUP) for file, _ in rows[:4]] + rows[4:8])
    site.run("deployments", "edit", "1", "--site", MARKUP, "--latitude", "1", "--longitude", "2")
    page = read()
    assert column(page, 2) == {
        "red bird": 2,
        "green bird": 3,
        "blue bird": 2,
        MARKUP: 1,
        "animal": 0,
    }
    assert sum(column(page, 3).values()) == column(page, 3)["animal"] == 4
    assert page.locator("svg rect.machine").count() > 0
    assert page.evaluate("[...document.images].map((each) => each.naturalWidth)")[0] == 96
    expect(page.locator("#accuracy tbody tr").last.locator("td")).to_contain_text(
        ["%", "to", "8", "2"]
    )
    expect(page.locator("#confusions tbody tr").first).to_contain_text(f"{MARKUP}red bird")
    page.emulate_media(media="print")
    expect(page.locator("#species-1 table:visible")).to_contain_text("2024-12-30")
    assert (
        page.locator("#species-1").evaluate("(part) => getComputedStyle(part).breakInside")
        == "auto"
    )
    page.emulate_media(media="screen")
    assert violations(page) == []


def test_a_filter_is_named_and_the_totals_are_the_exports(site, read):
    site.teach(1, 9)
    chosen = Selection(["red bird"], [1], date(2025, 1, 1), min_confidence=0.5, by_ranger=True)
    page = read(chosen)
    expect(page.locator("#filters")).to_have_text(
        "Only these images: red bird; at inbox (1); from 2025-01-01; with a confidence of 0.5 "
        "or more; labelled by a ranger."
    )
    assert len(table(site.exported("csv", chosen))) == 12
    expect(page.locator("main")).to_contain_text("12 images, of which a ranger labelled 12")
    assert column(page, 4) == {
        "red bird": len(table(site.exported("camtrapr", chosen, independence=1)))
    }


def test_files_with_no_species_and_unreadable_ones_are_counted(site, read):
    site.ingest(
        [
            site.put("a.jpg", picture(1, 0)),
            site.put("b.jpg", picture(2, 1)),
            site.put("c.jpg", b"text"),
        ]
    )
    text = read().locator("main").inner_text()
    assert "2 have no label or prediction yet. Another 1 file(s) could not be read." in text
    assert "No species has been seen" not in text


def test_two_seasons_a_year_apart_have_a_gap_between_them(site, read):
    site.ingest([site.put(f"{day}.jpg", picture(day, 86400 * day)) for day in (0, 7, 365, 372)])
    site.label(site.inbox, "fox")
    chart = read().locator("#species-1 svg").first
    bars = [each.bounding_box()["x"] for each in chart.locator("rect.ranger").all()]
    assert bars[1] < chart.locator("rect.gap").first.bounding_box()["x"] < bars[2]
    assert bars[2] - bars[1] > 3 * (bars[1] - bars[0])
    expect(chart.locator("text")).to_contain_text(["2024-12-30", "2025-12-29"])


@pytest.mark.parametrize("width", [360, 390])
def test_on_a_phone_words_are_whole_and_a_sites_name_stays_in_view(site, read, width):
    record(
        site, "Ford", ["mountain lion", "black-tailed jackrabbit", *(f"bird {n}" for n in range(9))]
    )
    page = read()
    page.set_viewport_size({"width": width, "height": 700})
    broken = page.evaluate("""() => [...document.querySelectorAll("th, th a")].flatMap((cell) => {
        const text = cell.firstChild, range = new Range();
        return [...(text.data ?? "").matchAll(/\\w+/g)].filter((word) => {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length > 1;
        });
    })""")
    assert (broken, page.evaluate("document.documentElement.scrollWidth")) == ([], width)
    page.locator("#sites td").last.scroll_into_view_if_needed()
    assert page.locator("#sites td").first.bounding_box()["x"] < 0
    assert 0 <= page.locator("#sites tbody th").bounding_box()["x"] < 30


def test_sites_35_metres_apart_have_names_that_do_not_touch(site, read):
    places = {"Upper waterhole": "60.5,8.2", "Lower waterhole": "60.50031,8.2", "Far": "60.6,8.4"}
    for name, place in (places | {"Middle waterhole": "60.5,8.2006"}).items():
        record(site, name, ["fox"], place)
    boxes = [each.bounding_box() for each in read().locator("#map .name").all()]
    assert len(boxes) == 4
    for a, b in combinations(boxes, 2):
        sides = ("x", "width"), ("y", "height")
        assert any(a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in sides)


def test_the_totals_say_which_events_a_rate_leaves_out(site, read):
    record(site, "Ford", ["bobcat", "squirrel"] * 7)
    describe(site.store, "Ford", {"downtime": (("2025-01-03", "2025-01-03"),)})
    rates = read().locator("#totals tbody td:nth-child(5)")
    assert rates.all_inner_texts() == ["50\n1 event(s) left out", "58.3"]
