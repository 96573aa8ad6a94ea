"""What an operator is told of a station, and what the server forgets when a station does."""

import shutil
import time
from pathlib import Path
from unittest.mock import patch

from edge_agoe.labelling.changes import undo
from edge_agoe.protocol.documents import ModelManifest, Report, Tally
from edge_agoe.protocol.stick import Stick
from edge_agoe.server import access, health, usb
from edge_agoe.sync import reporting
from edge_agoe.sync.exchange import Choices, sync
from edge_agoe.sync.health import read_health
from edge_agoe.sync.outbox import fill_outbox


def concerns(site, days_later=0, **changes):
    told = read_health(site.station).model_copy(update=changes)
    written = int(time.time()) + days_later * health.DAY
    return " ".join(
        health.reported_concerns(
            Report(station="0" * 64, number=1, health=told, written_at=written)
        )
    )


def hide_people(site):
    site.close()
    with (site.state / "config.toml").open("a") as config:
        config.write('people = "hide"\n')
    site.open()


def test_a_station_that_sees_nothing_needs_attention_with_the_cause_and_its_last_image(site):
    site.teach(1, 2)
    assert concerns(site) == concerns(site, 13) == ""
    assert concerns(site, 21).startswith("No image has come for 21 days. Its last image came on 20")
    daemon = site.start_daemon("--no-learn")
    assert concerns(site) == ""
    shutil.rmtree(site.inbox)
    assert concerns(site).startswith(
        f"The watched folder {site.inbox} is not there. Its last image"
    )
    daemon.terminate()
    daemon.wait()
    assert concerns(site).startswith("Its daemon is not running. Its last image")
    site.ingest([site.put(f"{n}.jpg", b"text %d" % n) for n in range(30)])
    assert "30 of its latest 38 files could not be read. Not a JPEG" in concerns(site)
    assert "30 of its latest 38" in concerns(site, lately=None)  # as an earlier version reports it


def test_a_fall_in_accuracy_outlasts_one_label_in_a_new_month(site):
    def months(*tallies):
        return {f"2026-{n:02}": Tally(right=r, checked=c) for n, (r, c) in enumerate(tallies, 1)}

    fallen = (90, 100), (88, 100), (40, 100)
    assert "from 89% to 41%" in concerns(site, monthly_accuracy=months(*fallen, (1, 1)))
    assert concerns(site, monthly_accuracy=months(*fallen, (85, 100))) == ""


def test_an_old_stick_says_when_it_was_written(server, site, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    with patch.object(reporting, "time") as clock:
        clock.time.return_value = time.time() - 30.5 * health.DAY
        sync(site.station, Choices(token=access.add_station(server.fleet, "ridge"), stick=stick))
    usb.exchange(server.fleet, Stick(stick), 2**30)
    assert server.listing("ridge").concerns == ["No contact for 30 days."]


def test_a_head_that_waits_in_the_outbox_is_rebuilt_without_people(site):
    rows = site.teach(1, 3)
    site.label_rows([(file, "human") for file, _ in rows[:4]])
    fill_outbox(site.station)
    (before,) = site.store.outbox.entries()
    hide_people(site)
    fill_outbox(site.station)
    (after,) = site.store.outbox.entries()
    species = [ModelManifest.model_validate_json(each.manifest).species for each in (before, after)]
    assert species[0].keys() - species[1].keys() == {"human"}
    assert after.head != before.head


def test_the_servers_images_follow_an_undo_and_a_correction_to_a_person(server, make_site):
    def on_the_server():
        sync(site.station, Choices())
        with server.fleet.database.transaction() as store:
            return {each.name: each.species for each in store.images.of(1)}

    site = make_site(sync_images="labelled", people="hide")
    site.put_scenes(1, 1)
    site.ingest()
    site.label_rows([("000.jpg", "fox"), ("001.jpg", "fox")])
    site.label_rows([("000.jpg", "wolf"), ("002.jpg", "wolf")])
    server.enrol(site, "ridge")
    assert on_the_server() == {"000.jpg": ["wolf"], "001.jpg": ["fox"], "002.jpg": ["wolf"]}
    undo(site.store)
    assert on_the_server() == {"000.jpg": ["fox"], "001.jpg": ["fox"]}
    site.label("001.jpg", "human")
    assert on_the_server() == {"000.jpg": ["fox"]}


def test_no_picture_of_a_person_leaves_under_the_default_people_setting(
    server, make_site, tmp_path
):
    def pictures(files):
        return {data for data in map(Path.read_bytes, files) if data[:2] == b"\xff\xd8"}

    site = make_site(sync_images="labelled")
    site.put_scenes(1, 1)
    site.ingest()
    site.label_rows([("000.jpg", "fox"), ("001.jpg", "human"), ("002.jpg", "dog; human")])
    (fox,) = site.store.labels.images_of("fox")
    token, stick = access.add_station(server.fleet, "ridge"), tmp_path / "stick"
    stick.mkdir()
    sync(site.station, Choices(token=token, stick=stick))
    assert pictures(stick.glob("edge-agoe/files/*")) == {site.store.copies.of(fox)}
    sync(site.station, Choices(server.url))
    assert pictures(server.data.glob("files/*/*")) == {site.store.copies.of(fox)}
