"""The operator's pages, in a real browser."""

import subprocess
import time
import zipfile
from types import SimpleNamespace

import onnxruntime
import pytest
from playwright.sync_api import expect

from benchmarks.fleet.services import Replica
from benchmarks.fleet.simulated import report_of
from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import Tally
from edge_agoe.server import access, health, pages, publishing
from edge_agoe.server.fleet import open_fleet
from edge_agoe.server.limits import LOGINS_A_MINUTE
from edge_agoe.server.survey import overview
from edge_agoe.survey.metadata import describe_project
from edge_agoe.sync.exchange import Choices, sync
from tests.browser import violations
from tests.fleet import record, small_model
from tests.site import table

MARKUP = "<img src=x onerror=alert(1)> & Ørnefjell"


@pytest.fixture
def page(browser, server):
    """It fails the test on a console error, or on a request to anywhere but the server."""
    context, faults = browser.new_context(base_url=server.url), []
    page = context.new_page()
    page.on("console", lambda said: "status of 4" in said.text or faults.append(said.text))
    page.on("request", lambda asked: asked.url.startswith(server.url) or faults.append(asked.url))
    yield page
    context.close()
    assert faults == []


def log_in(page, name, password, path="/"):
    page.goto(path)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()


def report_health(caller, **changes):
    model = small_model()
    changed = report_of(caller.token, 0, model.manifest).health.model_copy(update=changes)
    assert caller.post(caller.signed(model, health=changed)).status_code == 200


def test_an_operator_sees_who_is_well_and_downloads_a_model(page, server, adapted, tmp_path):
    adapted.teach(13, 16)
    server.enrol(adapted, "Alder Creek")
    months = {"2026-03": (90, 100), "2026-04": (170, 200), "2026-05": (30, 60)}
    report_health(
        server.caller(MARKUP),
        warnings=[MARKUP],
        disk_free=2**20,
        monthly_accuracy={name: Tally(right=r, checked=n) for name, (r, n) in months.items()},
    )
    server.caller("Not yet out")
    server.caller("Stolen")
    access.revoke(server.fleet, "Stolen")
    log_in(page, "ops", access.add_operator(server.fleet, "ops"))

    expect(page.locator("main > p")).to_contain_text("2 needing attention, 1 well, 1 revoked")
    rows = page.locator("tbody tr")
    expect(rows.locator("th")).to_have_text([MARKUP, "Not yet out", "Alder Creek", "Stolen"])
    for words in (MARKUP, "less than 1 GiB", "fell from 87% to 50%", "1.0 MiB"):
        expect(rows.nth(0).locator("td", has_text=words)).to_have_count(1)
    expect(rows.nth(1)).to_contain_text("never reported")
    serving = adapted.store.models.serving().id
    expect(rows.nth(2).locator("td")).to_contain_text(["Well", "just now", "64", serving])
    page.screenshot(path=tmp_path / "fleet.png")

    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("svg text")).to_contain_text(["90% of 100", "2026-03", "50% of 60"])
    expect(page.get_by_text("On its way")).to_be_visible()
    page.screenshot(path=tmp_path / "unwell.png")
    page.go_back()
    page.get_by_role("link", name="Alder Creek").click()
    page.screenshot(path=tmp_path / "station.png")
    with page.expect_download() as started:
        page.get_by_role("row", name="Serving").get_by_role("link", name="Download").click()
    assert started.value.suggested_filename == f"{serving}.onnx"
    outputs = onnxruntime.InferenceSession(started.value.path()).get_outputs()
    assert (outputs[1].name, outputs[1].shape[1]) == ("scores", 4)


def test_every_page_fits_a_phone_and_passes_the_accessibility_checker(page, server, adapted, site):
    server.enrol(adapted, "ridge")
    server.enrol(site, "new")
    months = {f"2026-{month:02}": Tally(right=9, checked=10) for month in range(1, 13)}
    report_health(
        server.caller("unwell"), warnings=["/a/very/long/path" * 25], monthly_accuracy=months
    )
    server.publish("ridge")
    log_in(page, "ops", access.add_operator(server.fleet, "ops"), "/stations/2")
    expect(page).to_have_url("/stations/2")
    expect(page.get_by_text("No head")).to_be_visible()
    found = []
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 760})
        for path in (
            "/",
            "/release",
            "/species",
            "/names",
            "/stations/1/revoke",
            "/nowhere",
            "/stations/1",
            "/stations/3",
        ):
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth") == width
            found += violations(page)
    assert 195 < page.locator("svg text", has_text="2026-12").bounding_box()["x"] < 390
    assert found == []
    assert "<h1>Not done</h1>" in server.http.get("/nowhere").text
    assert server.http.get("/v1/nowhere").json() == {"detail": "Not Found"}


@pytest.mark.parametrize("target", ["//example.org", "https://example.org", "/\\example.org"])
def test_a_login_leads_only_to_this_server(server, target):
    form = {"name": "ops", "password": access.add_operator(server.fleet, "ops"), "next": target}
    assert server.http.post("/login", data=form).headers["location"] == "/"


@pytest.mark.slow
def test_behind_tls_an_operator_publishes_sees_who_uses_it_and_revokes(
    browser, adapted, make_site, tmp_path
):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    sites = {"ridge": adapted, "valley": make_site(), "ford": make_site(), "marsh": make_site()}
    sites["ford"].teach(1, 1)
    with (
        open_fleet(tmp_path / "fleet", None, None, create=True) as fleet,
        Replica(
            tmp_path / "log",
            "--data",
            tmp_path / "fleet",
            "--certificate",
            certificate,
            "--key",
            key,
        ) as replica,
        browser.new_context(base_url=replica.url, ignore_https_errors=True) as context,
    ):
        for name, site in sites.items():
            sync(site.station, Choices(replica.url, access.add_station(fleet, name), certificate))
        page = context.new_page()
        log_in(page, "ops", access.add_operator(fleet, "ops"), "/stations/1")
        assert context.cookies()[0]["secure"]
        assert context.request.post("/stations/1/revoke", form={"token": "guess"}).status == 403
        page.get_by_role("row", name="Serving").get_by_role("link", name="Publish").click()
        page.evaluate("""addEventListener("submit", ({ submitter }) => {
            sessionStorage.shown = [submitter.disabled, submitter.textContent];
        })""")
        page.get_by_role("button", name="Publish").click(timeout=180_000)  # the server loads torch
        assert page.evaluate("sessionStorage.shown").startswith("true,Publishing")
        expect(page.locator("h1")).to_have_text("Release 1, from ridge")
        for name in ("ridge", "valley", "ford"):
            sync(sites[name].station, Choices())
        page.reload()
        expect(page.locator("main > p")).to_contain_text("2 of 4 stations use it")
        expect(page.locator("tbody .prose")).to_contain_text(
            ["needs more labels", "not received", "own model", "It uses the release's backbone"]
        )
        page.goto("/stations/1")
        page.get_by_role("link", name="Revoke").click()
        page.get_by_role("button", name="Revoke").click()
        expect(page.locator("h1")).to_contain_text("Revoked")
        expect(page.get_by_role("link", name="Publish")).to_have_count(0)
        with pytest.raises(Refusal, match="ridge is revoked"):
            publishing.publish(fleet, "ridge")


@pytest.mark.slow
def test_nothing_shows_without_a_login(page, server):
    server.caller("ridge").push(small_model())
    download = f"/stations/1/models/{small_model().manifest.id}.onnx"
    for path in ("/", "/stations/1", "/species", "/export", "/names", download):
        page.goto(path)
        expect(page.get_by_text("There is no operator yet")).to_be_visible()
    password = access.add_operator(server.fleet, "ops")
    for wrong in (("ops", "guess"), ("other", password)):
        log_in(page, *wrong)
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        expect(page.get_by_label("Name")).to_have_value(wrong[0])
    log_in(page, "ops", password)
    expect(page.get_by_role("link", name="ridge")).to_be_visible()
    (cookie,) = page.context.cookies()
    assert cookie["httpOnly"]
    page.get_by_role("button", name="Log out").click()
    assert access.operator_with(server.fleet, cookie["value"]) is None
    log_in(page, "ops", password)
    access.remove_operator(server.fleet, "ops")
    page.goto("/stations/1")
    expect(page).to_have_url("/login?next=%2Fstations%2F1")


def test_a_large_fleet_comes_in_pages_with_the_silent_first(page, server, monkeypatch):
    monkeypatch.setattr(pages, "STATIONS_A_PAGE", 2)
    for name in "ab":
        report_health(server.caller(name))
    silent, then = server.caller("c"), time.time() - 9 * health.DAY
    with monkeypatch.context() as patch:
        patch.setattr("edge_agoe.server.store.stations.time", SimpleNamespace(time=lambda: then))
        report_health(silent)
    log_in(page, "ops", access.add_operator(server.fleet, "ops"))
    expect(page.locator("tbody tr")).to_contain_text(["No contact for 9 days", "Well"])
    page.get_by_role("link", name="Next").click()
    expect(page.locator("tbody th")).to_have_text(["b"])


def test_logins_are_limited_and_expire(server, monkeypatch):
    monkeypatch.setattr(access, "LOGIN_SECONDS", 0)
    cookie = access.log_in(server.fleet, "ops", access.add_operator(server.fleet, "ops"))
    assert access.operator_with(server.fleet, cookie) is None
    tries = [
        server.http.post("/login", content=b"name=%00\xff") for _ in range(LOGINS_A_MINUTE + 1)
    ]
    assert [each.status_code for each in tries[-2:]] == [403, 429]


def test_an_operator_finds_where_a_species_was_seen_and_takes_its_tables(
    page, server, make_site, tmp_path, monkeypatch
):
    monkeypatch.setattr(overview, "SITES_A_PAGE", 2)
    east, west = make_site(), make_site()
    record(east, "ford", ["bobcat", "squirrel"] * 7)
    record(east, "heath", ["squirrel"] * 14, "60.6,8.3")
    record(west, "moor", ["lynx", "<b>hare</b>"] * 7, "60.50031,8.2")
    east.store.metadata.list_species({"bobcat": "Lynx rufus"})
    describe_project(east.store, title="Hills", contact="The park", sampling_design="targeted")
    server.enrol(east, "east")
    server.enrol(west, MARKUP)
    log_in(page, "ops", access.add_operator(server.fleet, "ops"))
    page.get_by_role("link", name="Species").click()
    expect(page.locator("#totals tbody a")).to_have_text(
        ["squirrel", "<b>hare</b>", "bobcat", "lynx"]
    )
    page.screenshot(path=tmp_path / "species.png", full_page=True)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#sites tbody tr")).to_contain_text([MARKUP])

    page.get_by_role("link", name="Merge two names").click()
    page.get_by_label("Merge").select_option("lynx")
    page.get_by_label("Into").select_option("bobcat")
    page.get_by_role("button", name="Merge").click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    page.get_by_role("link", name="Species").click()
    page.locator("[name=species]").select_option("bobcat")
    page.get_by_label("From", exact=True).fill("2025-01-08")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#totals tbody td")).to_have_text(["6", "0"])
    expect(page.locator("#map .name")).to_have_text(["ford", "moor"])
    expect(page.locator("#latest tbody tr").first).to_contain_text("2025-01-13 13:53")
    page.set_viewport_size({"width": 360, "height": 760})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert violations(page) == []
    page.screenshot(path=tmp_path / "phone.png", full_page=True)

    def download(format_):
        page.locator("[name=format]").select_option(format_)
        with page.expect_download() as started:
            page.get_by_role("button", name="Download").click()
        return started.value.path()

    history = table(download("detection-history"))
    assert {row["site"]: row["o1"] for row in history} == {"ford": "1", "heath": "0", "moor": "1"}
    with zipfile.ZipFile(download("camtrap-dp")) as package:
        assert package.read("observations.csv").count(b"Lynx rufus") == 6
    assert "Only these images: bobcat; from 2025-01-08" in download("report").read_text("utf-8")
    for query, words in (("station=nobody", "no station"), ("since=soon", "since")):
        page.goto(f"/species?{query}")
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_release_with_a_revoked_stations_labels_is_withheld_until_published_without_them(
    page, server, make_site
):
    sites = {name: make_site() for name in ("north", "gone", "new")}
    for name, events in (("north", (1, 2)), ("gone", (2, 3))):
        sites[name].teach(*events)
        server.enrol(sites[name], name)
    server.publish("north")
    log_in(page, "ops", access.add_operator(server.fleet, "ops"), "/stations/2/revoke")
    page.get_by_role("button", name="Revoke").click()
    assert server.enrol(sites["new"], "new").release is None
    for path in ("/stations/2", "/", "/release"):
        page.goto(path)
        expect(page.locator(".concern")).to_contain_text("Release 1 holds the labels of gone")
    page.get_by_role("link", name="Publish without them").click()
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#releases dd")).to_have_text(
        [
            *("The labels of north.", "Its species are green bird, red bird."),
            "The labels of gone (revoked), north.",
            "Its species are blue bird, green bird, red bird.",
        ]
    )
    expect(page.locator(".concern")).to_have_count(0)
    assert "has merged its head" in sync(sites["new"].station, Choices()).release
