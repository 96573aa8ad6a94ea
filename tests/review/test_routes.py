import httpx
import pytest

from edge_agoe.review import views
from edge_agoe.store.selection import EVERYTHING
from tests.site import picture


def client_of(link):
    return httpx.Client(
        base_url=f"http://127.0.0.1:{httpx.URL(link).port}", trust_env=False, timeout=180
    )


def test_other_sites_and_bad_requests_are_refused_and_change_nothing(site):
    original = picture(1, size=(1024, 768))
    site.put("a.jpg", original)
    site.ingest()
    sha256 = site.records()[0].sha256
    answer = {"id": "0" * 16, "frames": {sha256: {"seen": [{"species": "fox"}]}}}
    with client_of(site.start_review()) as page:
        for foreign in (
            {"Origin": "http://example.org"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": "example.org"},
        ):
            assert page.post("/api/labels", json=answer, headers=foreign).status_code == 403
            assert page.get(f"/images/{sha256}", headers=foreign).status_code == 403
        for frames, cause in (
            ({sha256: {"seen": [{"species": "unknown"}]}}, "not a species"),
            ({sha256: {"seen": [{"species": "fox", "count": 0}]}}, "count"),
            ({sha256: {"seen": [], "version": 7}}, "undone meanwhile"),
            (answer["frames"] | {"0" * 64: {"seen": []}}, "not on this station"),
        ):
            assert (
                cause in page.post("/api/labels", json=answer | {"frames": frames}).json()["detail"]
            )
        assert page.post("/api/labels", content=b" " * 2**21).status_code == 413
        assert page.get("/api/browse", params={"since": "May"}).status_code == 422
        assert "no change 9" in page.post("/api/undo", json={"change": 9}).json()["detail"]
        assert site.labels() == {"a.jpg": None}

        assert page.get(f"/images/{sha256}?full=1").content == original
        site.put("a.jpg", picture(2))
        assert page.get(f"/images/{sha256}?full=1").content == site.store.copies.of(1)


def test_off_loopback_everything_needs_the_token_and_a_new_one_ends_the_old(site):
    link = site.start_review("--host", "0.0.0.0")
    with client_of(link) as page:
        for path in ("/", "/main.js", "/api/choices", "/?token=guess", "/?token=é"):
            assert page.get(path).status_code == 401
        assert "<p>This page needs its token" in page.get("/").text
        opened = page.get("/", params=httpx.URL(link).params, follow_redirects=True)
        assert (opened.status_code, opened.url.query) == (200, b"")
        assert page.get("/api/choices").status_code == 200
        assert (
            page.post("/api/next", json={}, headers={"Origin": "http://a.example"}).status_code
            == 403
        )
        printed = site.run("review", "--host", "0.0.0.0", "--link-only", "--new-token").stdout
        assert page.get("/api/choices").status_code == 401
    assert (site.state / "review.token").read_text() in printed
    assert "█" in printed
    assert (site.state / "review.token").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("size", [3, 4])
def test_pages_of_events_leave_none_out_and_repeat_none(site, monkeypatch, size):
    monkeypatch.setattr(views, "EVENTS_A_PAGE", size)
    site.teach(1, 8)
    page, events = {"next": None}, []
    while not events or page["next"]:
        page = site.views().browse(EVERYTHING, page["next"])
        events += [card["event"] for card in page["events"]]
    assert events == list(range(8, 0, -1))
