"""What is on the screen is what is saved, and nothing is saved unseen."""

import random

import pytest
from playwright.sync_api import expect

from edge_agoe.predict.settle import settle_all
from tests.browser import (
    DESKTOP,
    PHONE,
    choose,
    confirm,
    give_name,
    go,
    labels_of,
    notice,
    open_event,
    press,
    search,
    see_all,
    settled,
    shown,
    tap,
)
from tests.site import picture


@pytest.fixture
def taught(site):
    """Events 1 to 6 have labels, and 7 to 10 have guesses."""
    site.teach(1, 6)
    site.put_scenes(7, 10)
    site.ingest()
    site.link = site.start_review()
    return site


@pytest.fixture
def with_empties(site):
    tints = ["red"] * 2 + ["grey"] * 40
    site.ingest(
        [site.put(f"{n:02}.jpg", picture(n, 1000 * n, tint=t)) for n, t in enumerate(tints)]
    )
    site.label_rows([(f"{n:02}.jpg", "empty" if n > 1 else "fox") for n in range(8)])
    settle_all(site.station)
    return site


def lose_the_next_reply(page, path="labels"):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(f"**/api/{path}", lose, times=1)


def test_a_frame_that_is_not_empty_is_remembered_and_can_be_zoomed_and_named(with_empties, visit):
    site, page = with_empties, visit(with_empties.start_review(), PHONE)
    go(page, "Empties")
    called = [img.get_attribute("alt") for img in page.locator("#tiles img").all()]
    press(page, "Enter")  # it shows more, as most are off the screen
    assert {site.labels()[file] for file in called} == {None}
    tap(page, f"Zoom to {called[0]}")
    expect(page.locator("#large img")).to_be_visible()
    tap(page, "Close")
    page.locator("#tiles .tile").first.click()
    confirm(page)
    assert [site.labels()[file] for file in called[1:]] == ["empty"] * (len(called) - 1)
    page.reload()
    go(page, "Queue")
    expect(page.locator("#event-why")).to_contain_text("not empty")
    go(page, "Empties")
    expect(page.locator("#tiles img")).to_have_count(0)
    page.get_by_role("link", name=called[0]).click()
    expect(page.locator("#event")).to_be_visible()
    search(settled(page), "skunk")
    confirm(page)
    assert site.labels()[called[0]] == "skunk"
    tap(page, "Undo")
    tap(page, "Undo")
    assert {site.labels()[file] for file in called} == {None}


def test_naming_the_first_event_human_hides_that_one_and_an_undo_shows_no_other(make_site, visit):
    site = make_site(people="hide")
    site.put_scenes(1, 4)
    site.ingest()
    page = visit(site.start_review(), DESKTOP)
    first = shown(page)
    search(page, "human")
    confirm(page)
    expect(page.locator("#event-why")).to_contain_text("1 event hidden")
    second = shown(page)
    search(page, "fox")
    confirm(page)
    assert (labels_of(site, first)[0][0], labels_of(site, second)[0][0]) == ("human", "fox")
    site.label(next(each.file for each in site.records() if each.event == second), "human")
    tap(page, "Undo")
    expect(page.locator("#done")).to_contain_text("hidden")


def test_a_frames_second_species_and_counts_stay_on_that_frame_and_that_species(taught, visit):
    page = open_event(visit(taught.link, DESKTOP), taught.link, 7)
    tap(page, "Frame")
    page.locator("#strip img").nth(1).click()
    choose(page, "green bird")  # the guess is red
    tap(page, "More green bird")
    tap(page, "More green bird")
    tap(page, "2nd species")
    choose(page, "blue bird")
    tap(page, "More blue bird")
    confirm(page)
    red = ("red bird", None)
    assert labels_of(taught, 7) == [red, ("blue bird; green bird", "1; 2"), red, red]
    open_event(page, taught.link, 7)
    tap(page, "Fewer green bird")
    tap(page, "Fewer green bird")
    confirm(page)
    assert labels_of(taught, 7)[1] == ("blue bird; green bird", "1; ")


def test_a_correction_in_browse_keeps_the_empties_and_leads_back_also_after_an_undo(taught, visit):
    taught.label_rows([("000.jpg", "empty"), ("003.jpg", "empty")])
    page = visit(taught.link, PHONE)
    go(page, "Browse")
    page.locator("#cards a").last.click()
    expect(page.locator("#event")).to_be_visible()
    for species in ("green bird", "blue bird"):
        choose(page, species)
        confirm(page)
        expect(page.locator("#browse")).to_be_visible()
        assert [label for label, _ in labels_of(taught, 1)] == ["empty", species, species, "empty"]
        tap(page, "Undo")
        expect(page.locator("#event")).to_be_visible()


def test_undo_takes_back_that_answer_by_name_though_it_changed_nothing_or_was_sent_twice(
    taught, visit
):
    page = visit(taught.link, PHONE)
    first = shown(page)
    lose_the_next_reply(page)
    page.locator("#confirm").click()
    expect(notice(page)).to_contain_text("Not saved yet")
    page.reload()
    expect(notice(page)).to_contain_text("Saved")
    expect(notice(page)).not_to_have_class("grow offline")
    answered = labels_of(taught, first)
    assert (len(taught.store.labels.changes()), answered[0][0] is None) == (2, False)
    confirm(open_event(page, taught.link, 2))
    for each in ("#notice", "#undo"):
        page.locator("main").evaluate("(main) => main.scrollTo(0, 1e6)")
        expect(page.locator(each)).to_be_in_viewport()
    lose_the_next_reply(page, "undo")
    tap(page, "Undo")
    expect(notice(page)).to_contain_text("Undid: green bird at inbox (1), 2025-01-01 00:16")
    assert (labels_of(taught, first), labels_of(taught, 2)[0][0]) == (answered, "green bird")


def test_a_second_tap_soon_after_the_first_confirms_nothing(taught, visit):
    page = visit(taught.link, PHONE)
    # It comes from within the page, as soon after the next event as a tap can.
    page.evaluate("""async () => {
        const [event, confirm] = ["event", "confirm"].map((id) => document.getElementById(id));
        const first = event.dataset.event;
        confirm.click();
        const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
        while (event.dataset.event === first || document.body.ariaBusy === "true") await pause(0);
        await pause(300);
        confirm.click();
    }""")
    settled(page)
    assert len(taught.store.queue.labelled_events()) == 7


def test_two_phones_get_other_events_and_a_stale_answer_gets_a_notice(taught, visit):
    one = visit(taught.link, PHONE)
    give_name(one, "Ranger 1")
    go(one, "Queue")
    other = visit(taught.link, PHONE)
    event = shown(one)
    assert shown(other) != event
    expect(other.locator("#event-why")).to_contain_text("Also labelling: Ranger 1")
    open_event(other, taught.link, event)
    search(one, "owl")
    confirm(one)
    confirm(other)
    expect(notice(other)).to_contain_text("Not saved. Ranger 1 called it owl meanwhile.")
    expect(other.locator("#confirm")).to_contain_text("Confirm owl")
    assert labels_of(taught, event) == [("owl", None)] * 4


def test_a_part_of_a_name_gives_a_choice_and_the_keys_outlast_a_reload(taught, visit):
    taught.label("000.jpg", "bobcat")
    page = visit(taught.link, DESKTOP)
    keys, guess = (
        page.locator("#species button").all_inner_texts(),
        page.locator("#confirm").inner_text(),
    )
    search(page, "cat")
    expect(page.locator("#species button")).to_have_text(["bobcat", "Add “cat”"])
    assert page.locator("#confirm").inner_text() == guess
    press(page, "Tab", "Enter")
    expect(page.locator("#confirm")).to_contain_text("Confirm cat")
    taught.label_rows([(f"{n:03}.jpg", "bobcat") for n in range(1, 12)])
    page.reload()
    assert settled(page).locator("#species button").all_inner_texts() == keys


def test_browse_goes_by_date_and_keeps_its_filters_and_its_place(site, visit):
    days = random.Random(0).sample(range(60), 60)
    site.ingest([site.put(f"{day}.jpg", picture(day, 86400 * day)) for day in days])
    page = visit(site.start_review(), PHONE)
    go(page, "Browse")
    page.get_by_label("To", exact=True).fill("2025-02-20")
    expect(page.locator("#cards a").first).to_contain_text("2025-02-20")
    tap(page, "Earlier events")
    dates = page.locator("#cards small:nth-of-type(1)").all_inner_texts()
    assert (len(dates), dates) == (48, sorted(dates, reverse=True))
    card = page.locator("#cards a").nth(40)
    for back in (lambda: tap(page, "Back"), page.go_back):
        card.click()
        expect(page.locator("#event")).to_be_visible()
        back()
        expect(card).to_be_in_viewport()
    page.reload()
    expect(card).to_be_in_viewport()
    expect(page.get_by_label("To", exact=True)).to_have_value("2025-02-20")


ON_SCREEN = """() => Object.fromEntries([...document.querySelectorAll("#strip .tile")].map(
    (tile) => [tile.querySelector("img").alt, tile.querySelector(".caption span").textContent]))"""


def in_database(site):
    def text(image):
        label = site.store.labels.current(image)
        return {
            name + (f" ×{label.counts[name]}" if name in label.counts else "")
            for name in label.species
        }

    return {each.file: text(image) for image, each in enumerate(site.records(), 1)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_through_a_random_walk_the_database_is_what_the_pages_said_they_saved(taught, visit, seed):
    chance, pages = random.Random(seed), [visit(taught.link, PHONE), visit(taught.link, DESKTOP)]
    start, answers, said = in_database(taught), [], set()  # each answer has its page and its screen
    for page in pages:
        open_event(page, taught.link, 7)
    for _ in range(60):
        page = chance.choice(pages)
        step = chance.choice(
            ["keys"] * 3 + ["confirm"] * 4 + ["undo", "undo", "reload", "open", "open"]
        )
        is_lost = chance.random() < 0.25
        if step == "reload":
            page.reload()
        elif step == "undo" and (own := [each for each in answers if each[0] is page]):
            is_lost and lose_the_next_reply(page, "undo")
            tap(page, "Undo")
            expect(notice(page)).to_contain_text("Undid")
            answers[:] = [each for each in answers if each is not own[-1]]
            said.add("Undid")
        elif step == "open" or page.locator("#event").is_hidden():
            page.goto(f"{taught.link}#{chance.choice(['queue', 'queue/7', 'queue/7', 'event/2'])}")
            page.reload()
        elif step == "keys":
            press(
                page,
                *chance.choices(["1", "2", "3", "e", "f", "a", "m", "+", "-", "ArrowRight"], k=4),
            )
        elif step == "confirm" and not see_all(page) and page.locator("#confirm").is_enabled():
            screen = page.evaluate(ON_SCREEN)
            is_lost and lose_the_next_reply(page)
            notice(page).evaluate("(notice) => notice.replaceChildren()")
            page.locator("#confirm").click()
            if is_lost and chance.random() < 0.5:
                expect(notice(page)).to_contain_text("Not saved yet")
                page.reload()
            outcome = notice(settled(page)).inner_text().split()[0].strip(":")
            answers += [(page, screen)] * (outcome == "Saved")
            said.add(outcome)
        settled(page)
        saved = {file: set(text.split(" + ")) for _, each in answers for file, text in each.items()}
        assert in_database(taught) == start | saved
    assert said == {"Saved", "Not", "Undid"}
