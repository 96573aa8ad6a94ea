"""Twelve deployments, from a sheet and three monthly bags of cards to an analysis."""

import re
import shlex
import shutil
import subprocess
from contextlib import closing
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from edge_agoe.labelling.changes import label_images
from edge_agoe.status import unassigned_cards
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey import deployment_edits
from edge_agoe.survey.metadata import describe_project
from edge_agoe.survey.report import render_report
from tests.site import Site, table

START, MOVE, END = date(2025, 3, 1), date(2025, 4, 20), date(2025, 5, 30)
SWAPS = START, date(2025, 3, 31), date(2025, 4, 30), END
DEAD = date(2025, 4, 5), date(2025, 4, 18)
MOVED, SILENT, WITHOUT_SERIAL, FORMATTED_ELSEWHERE, FAILED = 1, 2, (3, 4), 5, 6
CAMERAS = range(1, 12)
PERIODS = {f"S{n}": (START, END) for n in CAMERAS} | {"S1": (START, MOVE), "S12": (MOVE, END)}


def days(first, last):
    return [first + timedelta(days=n) for n in range((last - first).days + 1)]


def site_of(camera, day):
    return "S12" if camera == MOVED and day > MOVE else f"S{camera}"


def was_running(site, day):
    return PERIODS[site][0] <= day <= PERIODS[site][1] and not (
        site == f"S{FAILED}" and DEAD[0] <= day <= DEAD[1]
    )


def sightings(camera):
    """A deer passes every ninth day. Foxes live at the odd cameras, and pass every eleventh."""
    for number, day in enumerate(days(START, END)):
        if (
            camera != SILENT
            and day not in (*SWAPS, MOVE)
            and was_running(site_of(camera, day), day)
        ):
            if (number + camera) % 9 == 0:
                yield day, "deer"
            elif camera % 2 and (number + camera) % 11 == 0:
                yield day, "fox"


def sheet():
    lines = ["Deployment,Site,Camera,Lat,Long,Start date,End date,Timezone,Downtime,Habitat,Slope"]
    for site, (start, end) in PERIODS.items():
        number = int(site[1:])
        down = "{}/{}".format(*DEAD) if number == FAILED else ""
        place = f"{60 + number % 4 / 100},{8 + number // 4 / 50}"
        more = f"{down},{'forest' if number <= 6 else 'meadow'},{number - 3}"
        lines.append(f"D{number},{site},SN{number % 11},{place},{start},{end},+01:00,{more}")
    return "\n".join(lines)


@pytest.fixture(scope="module")
def season(tmp_path_factory, new_state, scenes):
    folder = tmp_path_factory.mktemp("season")
    shutil.copytree(new_state, folder / "state")
    with closing(Site(folder, scenes, {})) as site:
        site.import_deployments(sheet())
        labels = {}
        for first, last in pairwise(SWAPS):
            for camera in CAMERAS:
                seen = [(day, name) for day, name in sightings(camera) if first < day < last]
                serial = None if camera in WITHOUT_SERIAL else f"SN{camera % 11}"
                mount = f"{first:%m%d}-C3D4" if camera == FORMATTED_ELSEWHERE else "card"
                moments = [f"{day:%m-%d} 05:30" for day, _ in seen]
                images = site.read_card(
                    moments, f"{mount}/DCIM/100RECNX", serial=serial, scene=camera
                )
                labels |= {i: frozenset([name]) for i, (_, name) in zip(images, seen, strict=True)}
            # The ranger is asked about the two cameras that have no serial number, and no others.
            asked = {card.name: card.suggestion for card in unassigned_cards(site.store)}
            assert list(asked.values()) == ([None, None] if first == START else ["D3", "D4"])
            for card, camera in zip(asked, WITHOUT_SERIAL, strict=True):
                deployment_edits.reassign(site.store, card, f"D{camera}")
        (folder / "empty card").mkdir()
        deployment_edits.deployment_to_watch(site.store, f"D{SILENT}", [folder / "empty card"])
        label_images(site.store, labels, "test")
        site.store.metadata.list_species({"fox": "Vulpes vulpes", "deer": "Cervus elaphus"})
        describe_project(site.store, title="Hills", contact="The park", sampling_design="targeted")
        yield site


def history(species, length):
    seen = {
        (site_of(c, day), day) for c in CAMERAS for day, name in sightings(c) if name == species
    }
    occasions = [days(START, END)[first : first + length] for first in range(0, 91, length)]
    return {
        site: [
            str(int(any((site, day) in seen for day in each)))
            if any(was_running(site, day) for day in each)
            else "NA"
            for each in occasions
        ]
        for site in PERIODS
    }


def by_site(path):
    return {row["site"]: list(row.values())[1:] for row in table(path)}


def test_every_deployment_has_its_trap_nights(season):
    nights = dict.fromkeys(PERIODS, 90) | {"S1": 50, "S12": 40, f"S{FAILED}": 76}
    for selection in (EVERYTHING, Selection(species=["fox"], by_ranger=True)):
        rows = table(season.exported("effort", selection))
        assert [(r["deployment"], r["site"], r["trap_nights"]) for r in rows] == [
            (f"D{site[1:]}", site, str(count)) for site, count in nights.items()
        ]
    april = table(
        season.exported("effort", Selection(since=date(2025, 4, 1), until=date(2025, 4, 30)))
    )
    in_april = dict.fromkeys(PERIODS, 30) | {"S1": 19.5, "S12": 10.5, f"S{FAILED}": 16}
    assert {row["site"]: float(row["trap_nights"]) for row in april} == in_april
    by_occasion = by_site(season.exported("detection-effort"))
    assert {
        s: sum(float(c) for c in cells if c != "NA") for s, cells in by_occasion.items()
    } == nights


@pytest.mark.parametrize(("species", "length"), [("fox", 7), ("deer", 5), ("fox", 1)])
def test_the_histories_are_those_of_the_animals_that_passed(season, species, length):
    path = season.exported("detection-history", Selection(species=[species]), occasion_days=length)
    assert by_site(path) == history(species, length)
    assert set(by_site(path)[f"S{SILENT}"]) == {"0"}


def test_the_command_gives_every_species_and_can_start_at_each_sites_first_day(season):
    flags = "--occasion-days", "30", "--occasions-from", "site"
    rows = season.run("export", "--format", "detection-history", *flags).stdout.splitlines()
    assert (rows[0], rows[12], rows[14]) == (
        "species,site,o1,o2,o3,o4",
        "deer,S12,1,1,NA,NA",
        "fox,S2,0,0,0,0",
    )


def test_camtraprs_two_tables_have_the_same_stations_and_the_dead_fortnight(season):
    stations = {row["Station"]: row for row in table(season.exported("camtrapr-stations"))}
    assert {row["Station"] for row in table(season.exported("camtrapr"))} == stations.keys() - {
        "S2"
    }
    dates = "Setup_date", "Retrieval_date", "Problem1_from", "Problem1_to"
    assert [stations["S6"][key] for key in dates] == list(map(str, (START, END, *DEAD)))


def test_a_package_of_one_species_has_every_deployment_and_comes_back_the_same(season, make_site):
    folder = season.exported("camtrap-dp", Selection(species=["fox"]), exact_positions=True)
    assert [row["deploymentID"] for row in table(folder / "deployments.csv")][5:8] == [
        "D6",
        "D6~2",
        "D7",
    ]
    assert {row["scientificName"] for row in table(folder / "observations.csv")} == {
        "Vulpes vulpes"
    }
    other = make_site()
    other.run("deployments", "import", folder)
    deployment_edits.describe(other.store, [*other.deployments()], {"ran_until": "2025-06-01"})
    for name, each in season.deployments().items():
        back = other.deployments()[name]
        assert (back.site, back.camera, back.latitude) == (each.site, each.camera, each.latitude)
        assert back.trap_nights == pytest.approx(each.trap_nights, abs=1.001)  # it has whole days
    late = table(
        season.exported("camtrap-dp", Selection(since=date(2025, 5, 1))) / "deployments.csv"
    )
    assert [row["deploymentStart"] for row in late] == ["2025-05-01T00:00:00+01:00"] * 11


def test_the_report_has_the_rates_the_sites_and_their_charts(season, browser):
    (path := season.folder / "report.html").write_text(
        render_report(season.station, EVERYTHING, 30), "utf-8"
    )
    with browser.new_page(viewport={"width": 360, "height": 700}) as page:
        page.goto(path.as_uri())
        deer = {c: sum(name == "deer" for _, name in sightings(c)) for c in CAMERAS}
        totals = page.locator("#totals tbody tr").first.locator("td").all_inner_texts()
        assert totals[2:4] == [str(sum(deer.values())), f"{100 * sum(deer.values()) / 976:.1f}"]
        row = page.locator("#sites tbody tr").nth(FAILED - 1).locator("td").all_inner_texts()
        assert row == ["76", f"{deer[FAILED]} ({100 * deer[FAILED] / 76:.1f})", "0"]
        assert page.locator("#operation rect.running").count() == 13
        assert page.locator("#map circle").count() == 12
        # At 60° north, 05:30 comes before sunrise in March and after it in May.
        assert page.locator("#species-1 svg[aria-label^='By sun'] g").count() > 1
        assert page.locator("#species-1 svg[aria-label^='By hour'] g").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_sheets_other_columns_reach_each_table_of_sites(season):
    for format_ in "sites", "effort", "camtrapr-stations":
        rows = table(season.exported(format_))
        assert [(row["habitat"], row["Slope"]) for row in rows[::11]] == [
            ("forest", "-2"),
            ("meadow", "9"),
        ]
    assert list(by_site(season.exported("sites"))) == list(
        by_site(season.exported("detection-effort"))
    )


def run_example(season, package, more):
    """The manual's exports, and then its block of R that loads that package."""
    rscript = shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", f"library({package})"]).returncode:
        pytest.skip(f"R and its package {package} are not installed: see `make test-r`")
    page = (Path(__file__).parents[2] / "docs/ranger/analysis.md").read_text("utf-8")
    for command in re.findall(r"^edge-agoe (export .*)", page, re.M):
        season.run(*shlex.split(command), cwd=season.folder)
    blocks = re.findall(r"```r\n(.*?)```", page, re.S)
    script = "".join(each for each in blocks if f"library({package})" in each)
    (season.folder / "example.R").write_text(f"{script}\ncat('\\n', {more})")
    done = subprocess.run([rscript, "example.R"], cwd=season.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(map(float, done.stdout.splitlines()[-1].split()))


@pytest.mark.slow
def test_r_fits_the_manuals_occupancy_models(season):
    figures = "predict(model, 'state', habitats)$Predicted, model@opt$convergence, "
    figures += "sum(states == 2, na.rm = TRUE)"
    forest, meadow, failure, confirmed = run_example(season, "unmarked", figures)
    cells = history("fox", 7)
    occupied = ["1" in each for each in cells.values()]
    assert (forest, meadow) == pytest.approx(
        (sum(occupied[:6]) / 6, sum(occupied[6:]) / 6), abs=0.02
    )
    assert (failure, confirmed) == (0, sum(each.count("1") for each in cells.values()))


@pytest.mark.slow
def test_r_makes_the_same_detections_with_camtrapr(season):
    (ones,) = run_example(season, "camtrapR", "sum(made$detection_history, na.rm = TRUE)")
    assert ones == sum(each.count("1") for each in history("fox", 7).values())
