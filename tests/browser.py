"""A ranger at the review page, in a real browser."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
MARKUP = "<img src=x onerror=alert(1)>"

AXE = os.environ.get("EDGE_AGOE_TEST_AXE")

expect.set_options(timeout=60_000)


def settled(page):
    """It has done what it was asked, and has been on the screen for long enough to confirm."""
    page.wait_for_function("""() => {
        const [bar, confirm] = ["bar", "confirm"].map((id) => document.getElementById(id));
        const main = document.querySelector("main");
        if (main.scrollWidth > main.clientWidth) throw "The view is too wide.";
        if (document.body.scrollWidth > innerWidth) throw "The page is too wide.";
        return document.body.ariaBusy === "false"
            && (bar.hidden || confirm.disabled || confirm.ariaDisabled === "false");
    }""")
    return page


def tap(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name).first.click()
    settled(page)


def choose(page, *species):
    for name in species:
        tap(page, name, "#species")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def search(page, text):
    page.keyboard.type(f"/{text}")
    press(page, "Enter")


def see_all(page):
    while (text := page.locator("#confirm").inner_text()).startswith("Show"):
        page.wait_for_timeout(50)
        page.evaluate(
            """(text) => {
            const confirm = document.getElementById("confirm");
            if (confirm.innerText === text) confirm.click();
        }""",
            text,
        )


def confirm(page):
    see_all(page)
    tap(page, "Confirm", "#bar")


def go(page, tab):
    page.get_by_role("link", name=tab, exact=True).click()
    expect(page.get_by_role("link", name=tab, exact=True)).to_have_attribute("aria-current", "page")
    settled(page)


def open_event(page, link, event):
    page.goto(f"{link}#event/{event}")
    expect(page.locator("#event")).to_have_attribute("data-event", str(event))
    return settled(page)


def shown(page):
    return int(page.locator("#event").get_attribute("data-event"))


def notice(page):
    return page.locator("#notice")


def give_name(page, name):
    page.locator("#you").click()
    page.get_by_label("Your name").fill(name)
    tap(page, "Done")


def labels_of(site, event):
    return [(each.label, each.count) for each in site.records() if each.event == event]


def violations(page):
    """Of WCAG 2.2 AA and of good practice, as axe-core finds them."""
    if not AXE:
        pytest.skip("EDGE_AGOE_TEST_AXE does not name axe.min.js")
    page.evaluate(Path(AXE).read_text("utf-8"))
    found = page.evaluate("axe.run({rules: {'target-size': {enabled: true}}})")["violations"]
    return [(each["id"], each["nodes"][0]["html"][:120]) for each in found]
