"""The fleet's tables are those of its stations, whatever happens on the way."""

import random
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from types import SimpleNamespace

import pytest

from benchmarks.fleet.proxy import BreakingLink
from benchmarks.fleet.survey import COMPARED, both_tables
from benchmarks.fleet.tables import add_station, simulated
from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import add_labels, label_files, label_images, rename_species, undo
from edge_agoe.maintenance.backup import back_up
from edge_agoe.maintenance.restore import restore
from edge_agoe.protocol.stick import Stick
from edge_agoe.protocol.survey import EVENT, unpack
from edge_agoe.records.prediction import Prediction
from edge_agoe.records.tags import require_tags
from edge_agoe.server import access, usb
from edge_agoe.store.labels import Label
from edge_agoe.survey import deployment_edits
from edge_agoe.sync import client, survey_update
from edge_agoe.sync.client import LinkDown
from edge_agoe.sync.exchange import Choices, sync
from edge_agoe.sync.survey_update import pack_survey
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.sheets import SHEETS
from tests import detectors
from tests.fleet import record
from tests.ingest.test_clips import clip
from tests.site import picture, run, table

TINTS = "red", "green", "blue"
FILTERS = [
    Asked(),
    Asked(best_guess=True),
    Asked(ranger_only=True),
    Asked(min_confidence=0.7, best_guess=True),
    Asked(["red bird"], since=date(2025, 1, 4), until=date(2025, 1, 16)),
]


def read_cards(site, name, chance, events=12):
    """Bursts at two sites. Returns each image's species."""
    files = {}
    for _ in range(events):
        place, start, tint = chance.choice("ab"), chance.randrange(20 * 86400), chance.choice(TINTS)
        for shot in range(chance.randint(1, 3)):
            data = picture(chance.random(), start + shot, tint=tint)
            files[site.put(f"{name}{place}/{start}-{shot}.jpg", data)] = {f"{tint} bird"}
    site.ingest(list(files))
    return {site.store.files.at(path).image: species for path, species in files.items()}


def survey(site, name, chance, events=12):
    site.import_deployments(
        "deployment,folder,start,end,habitat\n"
        + "".join(f"{name}{n},{name}{n},2025-01-01,2025-01-21,heath\n" for n in "ab")
    )
    truth = read_cards(site, name, chance, events)
    label_images(site.store, dict(list(truth.items())[: 2 * len(truth) // 3]), "a test")
    return truth


def assert_equal(server, sites, asked=None):
    stations = [each.station for each in sites]
    for format_ in COMPARED:
        ours, theirs = both_tables(server.fleet, stations, format_, asked)
        assert ours == theirs, format_
        assert ours
    visits = server.table("camtrapr")
    counts = Counter((row["Species"], row["LabelSource"] == "ranger") for row in visits)
    shown = dict(server.overview().totals)
    assert shown == {name: [counts[name, True], counts[name, False]] for name, _ in counts}


def changes(site):
    packed = pack_survey(site.station, in_background=False)
    return list(unpack(packed.data, packed.update.unpacked))


def test_a_fleet_of_one_has_that_stations_tables_under_every_filter(server, site):
    chance = random.Random(0)
    truth = survey(site, "x", chance, 60)
    deployment_edits.describe(site.store, "xa", {"downtime": (("2025-01-05", "2025-01-06"),)})
    last = max(truth)
    add_labels(
        site.store, {last: Label(frozenset(["stoat"]), machine=True, confidence=0.6)}, "a model"
    )
    label_files(site.store, [site.store.records.get(1).file], {"stoat", "vole"}, 2, {"sex": "male"})
    odd = {"xa/timeless.jpg": picture("t", tint="red"), "xb/broken.jpg": b"text"}
    odd["xb/film.mp4"] = clip("mp4", 3, "2025-01-09T10:00:00Z")
    site.ingest([site.put(name, data) for name, data in odd.items()])
    with site.store.transaction():
        drawn = [site.store.queue.draw((), 0)]
    label_images(
        site.store, {i: truth[i] for i in site.store.queue.frames(drawn[0]) if i in truth}, ""
    )
    server.enrol(site, "ridge")
    for asked in FILTERS:
        for format_ in SHEETS:
            ours, theirs = both_tables(server.fleet, [site.station], format_, asked)
            if asked.min_confidence:  # only the files that begin a visit without it are named
                ours, theirs = (
                    Counter(
                        frozenset(c for c in row if c[0] not in ("FileName", "Directory"))
                        for row in rows
                    )
                    for rows in (ours, theirs)
                )
            assert ours == theirs, (format_, asked)
            assert ours


def test_boxes_count_the_animals_on_the_server_too(server, detecting):
    detectors.teach(detecting)
    detectors.see(detecting, (10**5, ("red", detectors.LEFT), ("red", detectors.RIGHT)))
    deployment_edits.describe(detecting.store, "1", {"start": "2025-01-01", "end": "2025-01-03"})
    server.enrol(detecting, "ridge")
    assert_equal(server, [detecting], Asked(best_guess=True))
    assert server.table("csv")[-1]["count"] == "2"


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_corrections_renames_restores_and_broken_syncs_leave_them_equal(
    seed, server, make_site, tmp_path, monkeypatch
):
    chance, sites = random.Random(seed), {name: make_site() for name in "xy"}
    monkeypatch.setattr(client, "PATIENCE_SECONDS", 1e-9)
    monkeypatch.setattr(client, "SMALLEST_PIECE", 1024)
    (stick := tmp_path / "stick").mkdir()
    backups = {}
    for name, site in sites.items():
        survey(site, name, chance)
        server.enrol(site, name)
        backups[name] = back_up(site.store, site.state, tmp_path / name)

    def correct(site, name):
        image = chance.randint(1, site.store.images.latest())
        label_images(site.store, {image: {chance.choice(["stoat", "empty", "red bird"])}}, "a test")

    def rename(site, name):
        for old in sorted(site.store.labels.species_counts().keys() - {"empty"})[:1]:
            rename_species(site.store, old, f"{old}let")

    def restore_backup(site, name):
        site.close()
        restore(backups[name], site.state, replace=True)
        site.open()

    def cut_sync(site, name):
        cuts = sorted(chance.sample(range(500, 30_000), 12))
        with BreakingLink(server.port, cuts) as link, suppress(LinkDown):
            sync(site.station, Choices(link.url))

    def merge_sites(site, name):
        deployment_edits.merge(site.store, f"{name}b", [f"{name}a"])

    def carry(site, name):
        sync(site.station, Choices(stick=stick))
        if chance.random() < 0.6:
            usb.exchange(server.fleet, Stick(stick), 2**30)

    def add_cards(site, name):
        read_cards(site, name, chance, 3)

    edits = [correct, rename, restore_backup, add_cards, merge_sites, lambda s, _: undo(s.store)]
    for edit in chance.sample(edits, len(edits)):
        for name in chance.choices("xy", k=2):
            with suppress(Refusal):  # there may be nothing to move, or to undo
                edit(sites[name], name)
            chance.choice([cut_sync, carry])(sites[name], name)
        for site in [*sites.values(), sites["x"]]:
            sync(site.station, Choices(server.url))
        assert_equal(server, sites.values())


def test_a_stick_alone_brings_the_server_up_to_date_though_visits_are_lost(server, site, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    record(site, "ford", ["fox"] * 3)
    sync(site.station, Choices(token=access.add_station(server.fleet, "ridge"), stick=stick))
    usb.exchange(server.fleet, Stick(stick), 2**30)
    backup = back_up(site.store, site.state, tmp_path / "backups")
    for file, reaches_office, is_lost in (
        ("0", False, False),
        ("1", True, True),
        ("2", True, False),
    ):
        site.label(f"ford/{file}.jpg", "otter")
        sync(site.station, Choices(stick=stick))
        if reaches_office:
            usb.exchange(server.fleet, Stick(stick), 2**30)
            assert_equal(server, [site])
        if is_lost:
            shutil.rmtree(stick / "edge-agoe")
    site.close()
    restore(backup, site.state, replace=True)
    site.open()
    sync(site.station, Choices(stick=stick))
    usb.exchange(server.fleet, Stick(stick), 2**30)
    assert server.overview().totals == [("fox", [3, 0])]


def test_only_the_events_that_changed_are_sent(server, site):
    record(site, "ford", ["fox"] * 40)
    assert len(pack_survey(site.station, in_background=False).data) < 40 * 200
    server.enrol(site, "ridge")
    assert (changes(site), sync(site.station, Choices()).sent_bytes) == ([], 0)
    label_files(site.store, ["ford/7.jpg"], {"fox"}, 3)
    assert [each[:2] for each in changes(site)] == [(EVENT, 8)]


@pytest.mark.parametrize("choice", ["animals", "all"])
def test_no_record_of_a_person_leaves_unless_asked(server, make_site, choice):
    site = make_site(sync_events=choice)
    record(site, "ford", ["fox", "anna", "dog; person", "human; vehicle"])
    site.store.metadata.list_species({"anna": "Homo sapiens"})
    label_files(
        site.store,
        ["ford/0.jpg"],
        {"fox"},
        None,
        require_tags({"observer": "bo", "notes": "by the den"}),
    )
    sent = "\n".join(each.text for each in changes(site))
    assert "by the den" not in sent
    assert '"bo"' not in sent
    server.enrol(site, "ridge")
    species = [row["species"] for row in server.table("csv")]
    if choice == "all":
        assert len(species) == 6
    else:
        assert species == ["fox", "dog"]
        assert "anna" not in sent
        assert "person" not in sent


def test_an_unsure_person_leaves_as_an_animal_and_rules_no_species_out(server, site):
    record(site, "ford", ["fox", "otter"] * 12, dates="2025-01-01,2025-01-28")
    site.ingest([site.put("ford/night.jpg", picture(1, 25 * 86400))])
    guess = Prediction("human", 0.99, rollup="animal", chances={"human": 0.99})
    site.label_rows([(f"ford/{day}.jpg", "fox") for day in (21, 23)])
    site.look()
    with site.store.transaction():
        site.store.predictions.put(
            25, guess, site.store.models.serving().id, site.store.heads.version()
        )
    assert not any("human" in each.text for each in changes(site))
    server.enrol(site, "ridge")
    assert server.table("csv")[-1]["species"] == "animal"
    for format_ in "detection-history", "detection-states":
        ours, theirs = both_tables(server.fleet, [site.station], format_)
        assert ours == theirs
        assert server.table(format_, species=["otter"])[0]["o4"] == "NA"


def test_a_station_that_stops_sharing_takes_its_events_back(server, site, monkeypatch):
    record(site, "ford", ["fox"])
    server.enrol(site, "ridge")
    monkeypatch.setenv("EDGE_AGOE_SYNC_EVENTS", "none")
    site.run("sync")
    assert (server.overview().totals, server.overview().sites) == ([], [])


def test_the_daemons_sync_waits_for_final_answers_and_rests_after_a_long_search(
    server, site, monkeypatch
):
    record(site, "ford", ["fox", "otter"])
    monkeypatch.setattr(survey_update, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(survey_update, "_REST", 10**6)
    link = Choices(server.url, access.add_station(server.fleet, "ridge"), in_background=True)
    sync(site.station, link)
    assert server.overview().doubts == [(1, "ridge", "It has images that it is still working on.")]
    site.look()
    sync(site.station, link)
    assert len(server.table("csv")) == 2
    deployment_edits.describe(site.store, "ford", {"site": "Ford"})
    for choices, name in ((link, "ford"), (Choices(), "Ford")):
        sync(site.station, choices)
        assert server.table("csv")[0]["site"] == name


def test_silence_and_unread_cards_are_marked_and_add_no_effort(server, make_site, monkeypatch):
    silent, unread, then = make_site(), make_site(), datetime(2025, 1, 8)
    record(silent, "ford", ["fox"] * 7, dates="2025-01-01,2025-01-12")
    record(unread, "heath", ["fox"] * 14)
    unread.import_deployments("deployment,start,end\nmoor,2025-01-01,2025-01-14")
    with monkeypatch.context() as patch:
        patch.setattr("edge_agoe.server.store.stations.time", SimpleNamespace(time=then.timestamp))
        server.enrol(silent, "silent")
    server.enrol(unread, "unread")
    server.caller("old")
    nights = {row["site"]: row["trap_nights"] for row in server.table("effort")}
    assert nights == {"ford": "6.5", "heath": "13", "moor": "0"}
    assert table(silent.exported("effort"))[0]["trap_nights"] == "11"
    seen = server.overview()
    assert {each.name: each.trap_nights for each in seen.sites} == {
        "ford": 6.5,
        "heath": 13,
        "moor": 0,
    }
    assert [why.split()[2:5] for *_, why in seen.doubts] == [
        ["sent", "no", "events."],
        ["been", "silent", "since"],
        ["cards", "that", "are"],
    ]


def test_two_stations_sites_of_one_name_stay_apart(server, make_site):
    for name, species in (("east", "fox"), ("west", "otter")):
        record(site := make_site(), "ford", [species] * 14)
        server.enrol(site, name)
    history = server.table("detection-history", species=["otter"])
    assert [list(row.values()) for row in history] == [
        ["ford (east)", "0", "0"],
        ["ford (west)", "1", "1"],
    ]
    assert [row["site"] for row in server.table("effort", ["west"])] == ["ford (west)"]
    (rate,) = server.table("rates", species=["otter"])
    assert (rate["events"], rate["trap_nights"]) == ("14.0", "26.0")


def test_a_token_serves_one_station_and_its_backups(server, make_site, tmp_path):
    first, second = make_site(), make_site()
    record(first, "ford", ["fox"])
    record(second, "heath", ["otter"])
    link = Choices(server.url, access.add_station(server.fleet, "ridge"))
    (stick := tmp_path / "stick").mkdir()
    sync(first.station, link)
    with pytest.raises(Refusal, match="belongs to another station, 'ridge'"):
        sync(second.station, link)
    assert not (second.state / "link.json").exists()
    sync(second.station, Choices(token=link.token, stick=stick))
    (refusal,) = usb.exchange(server.fleet, Stick(stick), 2**30).refused
    assert "belongs to another" in refusal or "is old" in refusal
    restore(back_up(first.store, first.state, tmp_path / "backups"), tmp_path / "spare")
    run("sync", "--server", server.url, "--token", link.token, "--state", tmp_path / "spare")
    assert (server.model("ridge").species, server.overview().totals) == (
        {"fox": 1},
        [("fox", [1, 0])],
    )


def test_a_new_device_keeps_the_old_ones_events_and_counts_no_card_twice(server, make_site):
    old, new = make_site(), make_site()
    record(old, "ford", ["fox"] * 2)
    old.import_deployments("deployment,folder\nheath,heath")
    old.ingest([old.put("heath/1.jpg", picture(1, 99))])
    old.label("heath/1.jpg", "otter")
    server.enrol(old, "ridge")
    record(new, "ford", ["fox"] * 3)
    sync(
        new.station, Choices(server.url, access.add_station(server.fleet, "ridge", new_token=True))
    )
    assert server.overview().totals == [("fox", [3, 0]), ("otter", [1, 0])]
    assert Counter(row["station"] for row in server.table("csv")) == {
        "ridge": 3,
        "ridge, earlier device 1": 1,
    }


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"start": "next week"}, "isoformat"),
        ({"end": "9999-12-31"}, "out of range"),
        ({"latitude": 91}, "not in degrees"),
        ({"timezone": "Mars"}, "Mars"),
    ],
)
def test_one_stations_bad_row_is_refused_whole_and_stops_no_table(server, fault, words):
    def spoiled():
        for kind, number, row in simulated(1, 20):
            if kind == "deployment":
                row = row._replace(deployment=replace(row.deployment, **fault))
            yield kind, number, row

    add_station(server.fleet, "good", simulated(0, 20))
    with pytest.raises(Refusal, match=words):
        add_station(server.fleet, "bad", spoiled())
    assert {row["station"] for row in server.table("csv")} == {"good"}


def test_a_station_with_a_row_that_the_server_would_refuse_says_so_and_sends_its_model(
    server, site
):
    record(site, "ford", ["fox"])
    with site.store.transaction():
        site.store.deployments.put(replace(site.store.deployments.all()[1], latitude=91))
    assert server.enrol(site, "ridge").unsent_models == 0
    assert "deployment 1 is not valid" in server.listing("ridge").concerns[0]


def test_the_command_writes_each_table_and_names_a_mistake(server, site, storage, tmp_path):
    record(site, "ford", ["fox", "=1+1"])
    server.enrol(site, "ridge")
    place = "--data", server.data, *(f"--{name}={value}" for name, value in storage.items())
    text = run("server", "export", "--species", "=1+1", *place).stdout
    assert text.splitlines()[1].startswith("ridge,ford,ford,")
    assert text.count(",'=1+1") == 2
    run("server", "export", "--format", "report", "--output", tmp_path / "report.html", *place)
    assert "13 trap-nights" in (tmp_path / "report.html").read_text("utf-8")
    assert (
        "Did you mean fox?"
        in run("server", "export", "--species", "foxx", *place, check=False).stderr
    )
