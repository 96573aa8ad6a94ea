"""A survey whose cards are read first, and what its tables say as the answers come."""

import random
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

import edge_agoe
from edge_agoe.goals import Goal
from edge_agoe.labelling.changes import label_images, rename_species
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.status import read_status
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey import deployment_edits
from edge_agoe.survey.report import render_report
from tests.browser import PHONE, confirm, go, settled, shown, violations
from tests.site import Site, picture, table

DAY, EVENTS = 86400, 120
# One event a day. Blue birds come only in every other week.
TINTS = [
    random.Random(day).choice(["red", "green", "blue"][: 3 - day // 7 % 2]) for day in range(EVENTS)
]
BLUE = Selection(species=["blue bird"])
WEEKS = [str(int("blue" in TINTS[first : first + 7])) for first in range(0, EVENTS, 7)]


@pytest.fixture(scope="module")
def _read(tmp_path_factory, new_state, scenes):
    folder = tmp_path_factory.mktemp("survey")
    shutil.copytree(new_state, folder / "state")
    with closing(Site(folder, scenes, {})) as site:
        for day, tint in enumerate(TINTS):
            site.put(f"{day:03}.jpg", picture(day, DAY * day + 3600 * (day % 2), tint=tint))
        site.ingest()
        deployment_edits.describe(site.store, "1", {"start": "2025-01-01", "end": "2025-04-30"})
    return folder / "state"


@pytest.fixture
def survey(make_site, _read):
    return make_site(_read)


def label(site, images):
    label_images(site.store, {i: {f"{TINTS[i - 1]} bird"} for i in images}, "a test")


def answer(site, goal, count):
    settler, asked = Settler(site.station), []
    queue = LabelQueue(site.store, settler)
    while len(asked) < count and (query := goal.next(site.store, settler, queue)):
        settler.settle(query.images)  # as the page and the prompts do, to show them
        label(site, query.images)
        asked += query.images
    return asked


def history(site, format_="detection-history", selection=BLUE):
    (row,) = table(site.exported(format_, selection))
    return list(row.values())[1:]


def test_a_species_is_named_only_on_evidence_and_the_guess_stays_beside_it(survey, caplog):
    label(survey, range(1, 13))
    rows = table(survey.exported("csv"))[12:]
    assert {row["prediction"] for row in rows} == {"animal"}
    assert "108 event(s) have a best guess that is not sure enough" in caplog.text
    assert sum(r["best_guess"] == f"{t} bird" for r, t in zip(rows, TINTS[12:], strict=True)) > 90
    visits = [row for row in table(survey.exported("camtrapr")) if row["LabelSource"] != "ranger"]
    assert {(row["Species"], row["BestGuess"][-4:]) for row in visits} == {("animal", "bird")}
    assert len(table(survey.exported("csv", BLUE))) == TINTS[:12].count("blue")
    guessed = survey.export("--best-guess")[12:]
    assert [row["prediction"] for row in guessed] == [row["best_guess"] for row in rows]
    label(survey, range(13, 61))
    rows = table(survey.exported("csv"))[60:]
    named = [r["prediction"] == f"{t} bird" for r, t in zip(rows, TINTS[60:], strict=True)]
    assert sum(named) == sum(row["prediction"] != "animal" for row in rows) > 30


def test_species_that_look_the_same_roll_up_to_the_family_in_the_list(survey):
    (path := survey.folder / "list.csv").write_text(
        "name,scientific name,Family\nred bird,Aa bb,Corvidae (crows)\nrose bird,Cc dd,CORVIDAE"
    )
    survey.run("species", "import", path)
    label(survey, range(1, 101))
    reds = [image for image in range(1, 101) if TINTS[image - 1] == "red"]
    label_images(survey.store, {image: {"rose bird"} for image in reds[::4]}, "a test")
    with edge_agoe.open_station(survey.state) as station:
        said = {(r.species, r.scientific_name) for r in station.records(species="corvidae family")}
    assert said == {("corvidae family", "Corvidae")}


def test_a_history_is_missing_until_it_is_confirmed_and_one_yes_closes_a_cell(survey):
    label(survey, range(1, 13))
    assert set(history(survey)[2:]) == {"NA"}
    assert history(survey, selection=Selection(["blue bird"], guesses=True)) == WEEKS
    assert history(survey, "detection-states") == ["2", "0", *WEEKS[2:]]
    goal, asked = Goal("confirm", "blue bird"), []
    while not goal.progress(survey.store).startswith("0 cell(s)"):
        asked += answer(survey, goal, 1)
        settle_all(survey.station)
    assert history(survey) == WEEKS
    weeks = [(image - 1) // 7 for image in asked if TINTS[image - 1] == "blue"]
    assert len(weeks) == len(set(weeks))
    assert len(asked) < (EVENTS - 12) / 2


def test_rates_need_a_sample_and_answers_for_other_goals_do_not_bias_them(survey):
    label(survey, [*range(1, 13), *(n + 1 for n, tint in enumerate(TINTS) if tint == "blue")])
    assert {row["events"] for row in table(survey.exported("rates"))} == {""}
    answer(survey, Goal("rates"), 25)
    with edge_agoe.open_station(survey.state) as station:
        rates, hours = station.rates(), station.activity(species="red bird")
    for each in rates:
        count = TINTS.count(each.species.split()[0])
        assert each.confirmed <= each.low <= count <= each.high < count + 15
        assert each.rate == pytest.approx(100 * each.events / 119, abs=0.1)
        assert each.sample > 25
    assert hours[1].low <= TINTS[1::2].count("red") <= hours[1].high
    assert [each.hour for each in hours if each.high] == [0, 1]
    rename_species(survey.store, "red bird", "robin")
    label_images(survey.store, {image: {"robin"} for image in range(1, EVENTS + 1)}, "a test")
    (row,) = table(survey.exported("rates", Selection(["robin"])))
    assert [row[key] for key in ("events", "low", "high", "answers_to_halve")] == [
        *["120.0"] * 3,
        "0",
    ]


def test_a_card_that_comes_after_the_draws_widens_the_interval_until_they_reach_it(survey):
    answer(survey, Goal("rates"), 60)

    def width():
        (row,) = table(survey.exported("rates", BLUE))
        return float(row["high"]) - float(row["low"])

    before = width()
    survey.ingest(
        [survey.put(f"{n}.jpg", picture(n, DAY * n, tint="red")) for n in range(200, 240)]
    )
    assert width() == pytest.approx(before + 40, abs=0.2)
    settler = Settler(survey.station)
    queue = LabelQueue(survey.store, settler)
    later = [Goal("rates").next(survey.store, settler, queue).images[0] for _ in range(15)]
    assert min(later) > EVENTS
    label_images(survey.store, {image: {"red bird"} for image in later}, "a test")
    assert width() < before + 10


def test_a_drawn_event_is_one_visit_with_those_just_before_it(site):
    site.ingest([site.put(f"{n:02}.jpg", picture(n, 600 * n, tint="red")) for n in range(12)])
    settler, goal = Settler(site.station), Goal("rates")
    queue = LabelQueue(site.store, settler)
    drawn = goal.next(site.store, settler, queue)
    label_images(site.store, {drawn.images[0]: {"fox"}}, "a test")
    before = goal.next(site.store, settler, queue)
    assert (before.reason, before.event) == ("before", drawn.event - 1)
    site.label(site.inbox, "fox")
    for minutes, visits in (30, 1), (10, 12):
        (row,) = table(site.exported("rates", independence=minutes))
        assert (
            float(row["events"])
            == visits
            == len(table(site.exported("camtrapr", independence=minutes)))
        )


def test_each_drawn_event_is_scored_by_the_answer_that_stood_before_its_label(survey, browser):
    asked = answer(survey, Goal("rates"), 40)
    assert {row.first_prediction for row in survey.records()} == {"unknown"}
    status = read_status(survey.station)
    assert 30 < status.accuracy.checked < 40
    assert status.accuracy.right < status.accuracy.checked, "a new species is wrong at first"
    assert status.sample_accuracy.share > 0.7
    label_images(survey.store, {asked[-1]: {"heron"}}, "a correction")
    settle_all(survey.station)
    assert read_status(survey.station).accuracy.right == status.accuracy.right - 1
    with browser.new_page(**PHONE) as page:
        page.set_content(render_report(survey.station, EVERYTHING, 30))
        expect(page.locator("#totals tbody tr", has_text="red bird")).to_contain_text(" to ")
        expect(page.locator("#accuracy tr", has_text="Named")).to_contain_text("%")
        assert page.locator("svg[aria-label^='Estimated for each hour'] circle").count() > 1


def test_the_prompts_follow_a_goal_and_say_how_far_it_has_to_go(survey):
    label(survey, range(1, 31))
    done = survey.run("label", "--confirm", "Blue Bird", "--occasion-days", "14", input="n\ny\nq\n")
    assert survey.store.labels.species_counts()["blue bird"] == TINTS[:30].count("blue") + 1
    assert "Species [blue bird]" in done.stderr
    assert "probably still missed" in done.stderr
    assert "more answers would halve" in survey.run("label", "--rates", input="\n\nq\n").stderr
    assert (
        "not one" in survey.run("export", "--format=rates", "--species=animal", check=False).stderr
    )
    assert "Did you mean" in survey.run("label", "--confirm", "blu bird", check=False).stderr


def test_a_ranger_picks_a_goal_on_the_page(survey, browser):
    label(survey, range(1, 13))
    with browser.new_page(**PHONE) as page:
        page.goto(survey.start_review())
        go(settled(page), "Progress")
        expect(page.locator("#goal-progress")).to_contain_text("unchecked sightings")
        page.get_by_label("The queue asks").select_option("confirm")
        page.locator("#goal [name=species]").select_option("blue bird")
        expect(page.locator("#goal-progress")).to_contain_text("cell(s) are open")
        go(settled(page), "Queue")
        expect(page.locator("#event-goal")).to_contain_text("Confirm blue bird")
        first = shown(page)
        confirm(page)
        assert TINTS[first - 1] == "blue"
        assert (shown(page) - 1) // 7 != (first - 1) // 7
        go(page, "Progress")
        page.get_by_label("The queue asks").select_option("rates")
        go(settled(page), "Queue")
        expect(page.locator("#event-why")).to_contain_text("A random check")
        go(page, "Progress")
        assert violations(page) == []
