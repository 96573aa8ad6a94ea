"""The ranger's main path in Firefox, which Playwright drives only in a build of its own."""

import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.browser import labels_of
from tests.site import wait_until


@pytest.fixture
def firefox():
    if not (driver := shutil.which("geckodriver")):
        pytest.skip("Firefox and geckodriver are not installed: run `make test-firefox`")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    if (beside := Path(driver).with_name("FirefoxApp") / "firefox").exists():  # conda-forge's
        options.binary_location = str(beside)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1280, 900)
        yield browser


@pytest.mark.slow
def test_a_ranger_confirms_corrects_undoes_and_takes_a_sheet(site, firefox):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def confirm():
        def is_ready():
            if find("#confirm").text.startswith("Show"):
                find("#confirm").click()
            is_idle = find("body").get_attribute("aria-busy") == "false"
            return (
                is_idle
                and find("#confirm").text.startswith("Confirm")
                and find("#confirm").get_attribute("aria-disabled") == "false"
            )

        wait_until(is_ready, "Confirm")
        event, changes = (
            find("#event").get_attribute("data-event"),
            len(site.store.labels.changes()),
        )
        find("#confirm").click()
        wait_until(lambda: len(site.store.labels.changes()) > changes, "the answer")
        wait_until(lambda: find("body").get_attribute("aria-busy") == "false", "the next event")
        return int(event)

    site.teach(1, 16)
    rows = dict(site.put_scenes(17, 22))
    site.ingest()
    firefox.get(site.start_review())
    first = confirm()
    assert labels_of(site, first)[0][0] in rows.values()
    find("#search").send_keys("owl", Keys.ENTER)
    find("#strip .caption").click()
    second = confirm()
    assert labels_of(site, second) == [("empty", None)] + [("owl", None)] * 3
    assert find("#notice").text.startswith("Saved: empty (1), owl (3)")
    find("#undo").click()
    wait_until(lambda: find("#event").get_attribute("data-event") == str(second), "the undo")
    find("nav a[href='#groups']").click()
    wait_until(find("#groups").is_displayed, "the sheet")
    confirm()
    labelled = {file: label for file in rows if (label := site.labels()[file])}
    assert len(labelled) > 8
    assert labelled.items() <= rows.items()
