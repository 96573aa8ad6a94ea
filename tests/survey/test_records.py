"""Records as users meet them: current, by their present names, in folders and in Python."""

import shutil
import subprocess
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import edge_agoe
from edge_agoe.alerts.rules import Rule, add_rule, raise_alerts
from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import label_images, rename_species, undo
from edge_agoe.online.sketch import Sketch
from edge_agoe.predict.settle import Settler
from edge_agoe.records.deployment import as_moment
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import Selection
from edge_agoe.survey.deployment_edits import describe
from edge_agoe.survey.metadata import describe_project
from tests.site import COMMAND, picture, table


def test_a_time_lapse_has_short_events_and_every_visit(site):
    site.ingest([site.put(f"{n:03}.jpg", picture(n, 30 * n)) for n in range(280)])
    seen = {10: "fox", 130: "fox", 250: "fox", 11: "fox", 134: "deer"}
    with site.store.transaction():
        change = site.store.labels.open_change("test")
        for n in range(280):
            site.store.labels.add(
                change, n + 1, Label(frozenset([seen.get(n, "empty")]), machine=True)
            )
    events = [record.event for record in site.records()]
    assert max(map(events.count, events)) == 11
    visits = [(row["Species"], row["Time"]) for row in table(site.exported("camtrapr"))]
    assert visits == [
        ("deer", "01:07:00"),
        ("fox", "00:05:00"),
        ("fox", "01:05:00"),
        ("fox", "02:05:00"),
    ]


def test_enter_keeps_the_one_frame_with_an_animal_among_empty_ones(site):
    tints = ["red", "blue"] * 4 + ["blue", "blue", "red", "blue"]
    times = [1000 * n for n in range(8)] + [9000, 9030, 9060, 9090]
    site.ingest(
        [site.put(f"{n:02}.jpg", picture(n, times[n], tint=t)) for n, t in enumerate(tints)]
    )
    names = {"red": "fox", "blue": "empty"}
    label_images(site.store, {n + 1: frozenset([names[tints[n]]]) for n in range(8)}, "test")
    assert "[empty in 3, fox in 1]" in site.run("label", input="\n").stderr
    assert list(site.labels().values())[8:] == ["empty", "empty", "fox", "empty"]


def test_an_event_keeps_its_species_when_a_package_is_of_another(site):
    site.read_card(["03-01 10:00:00", "03-01 10:00:01", "03-01 10:00:02", "03-02 10:00"])
    with site.store.transaction():
        change = site.store.labels.open_change("test")
        for image, name in enumerate(["fox", "fox", "deer", "deer"], 1):
            site.store.labels.add(change, image, Label(frozenset([name]), machine=True))
    place = {"latitude": 0, "longitude": 0, "timezone": "+1"}
    describe(site.store, "1", place | {"start": "2025-03-01", "end": "2025-04-01"})
    describe_project(site.store, title="Ridge", contact="The park", sampling_design="targeted")
    site.store.metadata.list_species({"deer": "Cervus elaphus"})
    rows = table(site.exported("camtrap-dp", Selection(species=["deer"])) / "observations.csv")
    assert [(row["observationLevel"], row["eventID"]) for row in rows] == [
        ("event", "2"),
        ("media", "2"),
    ]


def test_everything_follows_a_new_name_and_its_undoing(site, monkeypatch):
    new_year = as_moment(datetime(2025, 1, 1))
    monkeypatch.setattr("edge_agoe.store.alerts.time", SimpleNamespace(time=lambda: new_year))
    site.teach(1, 6)
    site.teach(7, 9)
    site.store.metadata.list_species({"red bird": "Cardinalis"})
    add_rule(site.store, site.state, Rule("json://127.0.0.1", ["red bird"], 0, 0, with_image=False))
    before = site.records(), site.store.predictions.accuracy(), site.store.metadata.species_list()
    rename_species(site.store, "red bird", "cardinal")
    assert site.store.predictions.accuracy() == before[1] == (12, 12)
    assert "red bird" not in site.store.records.species()
    assert site.store.metadata.species_list() == {"cardinal": "Cardinalis"}
    undo(site.store)
    assert (
        site.records(),
        site.store.predictions.accuracy(),
        site.store.metadata.species_list(),
    ) == before

    rename_species(site.store, "red bird", "cardinal")
    site.put_scenes(10, 12)
    site.ingest()
    raise_alerts(site.station, Settler(site.station).settle)
    assert [alert.species for alert in site.store.alerts.waiting(1)] == ["cardinal"]


def test_a_fleet_heads_species_merge_as_if_they_had_been_labelled_so():
    features = np.random.default_rng(0).normal(size=(9, 5))
    merged = Sketch.of(features, list("abc") * 3).renamed(["z", "b", "z"])
    direct = Sketch.of(features, list("zbz") * 3)
    assert merged.counts == direct.counts
    assert merged.head().logits(features) == pytest.approx(direct.head().logits(features), abs=1e-4)


@pytest.mark.parametrize("command", [["export"], ["export", "--format", "coco"], ["status"]])
def test_a_reader_that_stops_early_gets_no_traceback(site, command):
    site.ingest([site.put(f"{'long' * 50}{n}.jpg", picture(n, n)) for n in range(40)])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *command, "--state", site.state], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_originals_are_copied_into_species_folders_card_by_card(site):
    names = {"a/1.jpg": "fox", "b/1.jpg": "fox; ../deer", "b/2.jpg": "empty", "b/3.jpg": "fox"}
    for name, species in names.items():
        site.ingest([path := site.put(name, picture(name, 0))])
        site.label(path, species)
    path.rename(site.folder / "away.jpg")
    wanted = Selection(species=["fox", "../deer"])
    with pytest.raises(Refusal, match=r"1 of 3 original.* b/3\.jpg"):
        site.exported("folders", wanted)
    (site.folder / "away.jpg").rename(path)
    shutil.rmtree(site.inbox / "a")
    out = site.exported("folders", wanted)
    copies = {str(each.relative_to(out)): each.read_bytes() for each in out.glob("*/*")}
    assert copies == {
        "fox/1.jpg": picture("a/1.jpg", 0),
        f"fox/1-{site.records()[1].sha256[:12]}.jpg": picture("b/1.jpg", 0),
        "_._deer/1.jpg": picture("b/1.jpg", 0),
        "fox/3.jpg": picture("b/3.jpg", 0),
    }


def test_the_api_reads_labels_and_predicts_with_no_daemon(site, scenes):
    site.import_deployments("deployment,site,folder,start,end\nD,Ridge,inbox,2025-01-01,2025-01-11")
    site.teach(1, 6)
    with edge_agoe.open_station(str(site.state)) as station:
        first = station.records()[0]
        assert station.label(first.sha256, "Red_Bird", count=2, tags={"Sex": "F", "ring": "7"}) == 1
        assert station.records()[0] == replace(first, count=2, sex="female", tags={"ring": "7"})
        frame = pd.DataFrame(station.records(species="red bird", deployments="D"))
        assert (len(frame), frame.captured_at.dt.year.max(), set(frame.site)) == (
            8,
            2025,
            {"Ridge"},
        )
        assert pd.DataFrame(station.deployments()).trap_nights.tolist() == [10]
        results = station.predict([scenes / "028.jpg", b"text", site.folder / "absent.jpg"])
        assert [each.best_guess for each in results] == ["green bird", None, None]
        assert results[0].species == "animal"
        assert "No such file" in results[2].failure
        assert len(station.records()) == 24
    with pytest.raises(edge_agoe.Refusal, match="No station"):
        edge_agoe.open_station(site.folder)
