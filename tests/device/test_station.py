"""A station's life on Debian for arm64, with real systemd, udev and a USB card reader."""

import csv
import json

import pytest

from tests.device.conftest import LAZILY, make_bundle
from tests.device.guest import wait_for
from tests.device.image import make_card
from tests.site import run

pytestmark = pytest.mark.slow

POWER_MODES = """< POWER_MODEL ID=0 NAME=MAXN >
CPU_ONLINE CORE_1 1
< POWER_MODEL ID=1 NAME=MODE_15W >
CPU_ONLINE CORE_0 1
CPU_ONLINE CORE_1 0"""


def ask(guest, sql):
    """The command line would take long to start, again and again."""
    connect = "sqlite3.connect('file:/var/lib/edge-agoe/station.db?mode=ro', uri=True)"
    program = f"import sqlite3; print({connect}.execute('{sql}').fetchone()[0])"
    return int(guest.run(f'runuser -u edge-agoe -- python3 -I -S -c "{program}"'))


def wait_for_rows(guest, table, count):
    wait_for(lambda: ask(guest, f"select count(*) from {table}") >= count, pause=10)


def records(guest):
    rows = csv.DictReader(guest.run("edge-agoe export").splitlines())
    return {row["file"].rpartition("/")[2]: row for row in rows}


def labels(guest):
    return {name: row["label"] for name, row in records(guest).items() if row["label"]}


def label(guest, scenes, numbers):
    truth = dict(csv.reader((scenes / "labels.csv").read_text().splitlines()))
    given = {f"{number:03}.jpg": truth[f"{number:03}.jpg"] for number in numbers}
    sheet = "\n".join(["file,species", *map(",".join, given.items())])
    guest.run(f"echo '{sheet}' >/tmp/labels.csv && edge-agoe label --from /tmp/labels.csv")
    return given


def card_of(tmp_path, serial, scenes, numbers):
    return make_card(tmp_path / serial, serial, [scenes / f"{n:03}.jpg" for n in numbers])


def wait_for_service(guest):
    wait_for(lambda: guest.run("systemctl is-active edge-agoe", succeeds=None) == "active", pause=5)
    assert guest.run("systemctl show --property NRestarts --value edge-agoe") == "0"


def test_an_upgraded_station_learns_outlasts_a_power_cut_and_goes_back(released, scenes, tmp_path):
    guest = released
    wait_for_service(guest)
    guest.insert(card_of(tmp_path, "0000AAAA", scenes, range(24)))
    wait_for_rows(guest, "predictions", 24)
    guest.unplug_reader()
    first = label(guest, scenes, [0, 4, 8])

    guest.run(f"{LAZILY} {make_bundle(guest, 'present', '--detector none')}")
    wait_for_service(guest)
    assert labels(guest) == first
    guest.run("edge-agoe init --detector /mnt/colourful.onnx")
    guest.insert(card_of(tmp_path, "0000BBBB", scenes, range(24, 48)))
    wait_for_rows(guest, "detections", 48)
    given = first | label(guest, scenes, range(24, 32))
    wait_for_rows(guest, "rounds where checkpoint is not null", 1)

    given |= label(guest, scenes, [32])
    guest.insert(card_of(tmp_path, "0000CCCC", scenes, range(48, 160)))
    wait_for_rows(guest, "predictions", 49)
    guest.cut_power()
    guest.power_on()
    wait_for_service(guest)
    guest.insert(tmp_path / "0000CCCC")
    wait_for_rows(guest, "predictions", 160)
    assert (len(records(guest)), labels(guest)) == (160, given)
    findings = json.loads(guest.run("edge-agoe doctor --json"))
    assert [each for each in findings if each["level"] == "failure"] == []
    guest.unplug_reader()

    assert "--restore-database" in guest.run("edge-agoe-rollback", succeeds=False)
    guest.run("edge-agoe-rollback --restore-database --settle 5")
    wait_for_service(guest)
    assert (ask(guest, "pragma user_version"), labels(guest)) == (5, first)
    kept = csv.DictReader(guest.run("cat /var/lib/edge-agoe/set-aside/*/labels.csv").splitlines())
    assert sum(bool(row["label"]) for row in kept) == len(given)


def test_a_station_with_no_torch_sees_what_the_host_does(bare, exporting, data, tmp_path):
    guest, frames = bare, [data / "cameras/ocelot.jpg", data / "cameras/domestic_dog.jpg"]
    guest.run(make_bundle(guest, "present", "--no-torch --detector /mnt/export/detector.onnx"))
    wait_for_service(guest)
    print("MB installed:", guest.run("du -sL --block-size=MB /opt/edge-agoe/current/lib"))
    guest.run("/opt/edge-agoe/current/bin/python -c 'import torch'", succeeds=False)

    guest.insert(make_card(tmp_path / "first", "0000AAAA", frames[:1]))
    wait_for_rows(guest, "predictions", 1)
    wait_for(lambda: guest.run("findmnt /srv/edge-agoe/cards/0000-AAAA/DCIM", succeeds=None))
    guest.run("touch /srv/edge-agoe/cards/0000-AAAA/DCIM/new", succeeds=False)
    guest.pull_card()
    wait_for(lambda: not guest.run("ls /srv/edge-agoe/cards"), 120)
    guest.put_in_reader(make_card(tmp_path / "second", "0000BBBB", frames[1:]))
    wait_for_rows(guest, "predictions", 2)
    run("watch", frames[0].parent, "--once", "--state", exporting)
    export = "export", "--format", "megadetector"
    ours, theirs = (
        {
            each["file"].rpartition("/")[2]: each.get("detections")
            for each in json.loads(text)["images"]
        }
        for text in (
            guest.run(f"edge-agoe {' '.join(export)}"),
            run(*export, "--state", exporting).stdout,
        )
    )
    for name, (box, *_) in ours.items():
        assert box["bbox"] == pytest.approx(theirs[name][0]["bbox"], abs=0.01)

    guest.run("systemctl enable --now edge-agoe-review")
    token = "$(cat /var/lib/edge-agoe/review.token)"
    browser = "import urllib.request as r; page = r.build_opener(r.HTTPCookieProcessor).open"
    fetch = f"python3 -c \"{browser}('http://127.0.0.1:8471/?token={token}'); print(page.read())\""
    wait_for(lambda: "<html" in guest.run(fetch, succeeds=None), 600, pause=10)

    guest.shut_down()
    guest.power_on(cores=3)
    guest.run(f"echo '{POWER_MODES}' >/etc/nvpmodel.conf && edge-agoe-power-mode --check 15W")
    site = "/root/old/lib/python3.11/site-packages"
    guest.run(
        f"python3 -m venv --without-pip /root/old && python3 -m zipfile -e /mnt/aborting/* {site} "
        f"&& echo /opt/edge-agoe/current/lib/*/site-packages >{site}/rest.pth"
    )
    refusal = guest.run("edge-agoe-power-mode --for /root/old --check 15W", succeeds=False)
    assert "ONNX Runtime crashes" in refusal
    assert guest.run("cat /sys/devices/system/cpu/online") == "0-2"
    guest.run("edge-agoe-uninstall && test -s /var/lib/edge-agoe/station.db")
