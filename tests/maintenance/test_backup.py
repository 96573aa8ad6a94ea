import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from edge_agoe.disk import sha256_of
from edge_agoe.errors import Refusal
from edge_agoe.learn.trainer import Trainer
from edge_agoe.maintenance import backup as backups
from edge_agoe.maintenance.backup import back_up
from edge_agoe.maintenance.restore import restore
from edge_agoe.predict.loader import ModelLoader
from edge_agoe.station.files import DATABASE
from edge_agoe.station.state import open_station
from edge_agoe.store.schema import VERSION
from edge_agoe.sync.exchange import Choices, sync
from tests.site import COMMAND, picture, records_of, run
from tests.store.test_migrations import older_database


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): sha256_of(path) for path in files}


@pytest.fixture
def backup(site):
    site.teach(1, 2)
    return back_up(site.store, site.state, site.folder / "backup")


@pytest.mark.slow
def test_a_backup_beside_a_busy_daemon_makes_a_whole_station(site):
    rows = site.teach(1, 2)
    site.start_daemon("--no-learn")
    for number in range(200):
        site.put(f"new/{number}.jpg", picture(f"new {number}"))
    made = site.run("backup", site.folder).stdout.strip()
    assert made == str(site.folder / "edge-agoe-backup-1")
    assert "in use" in site.run("restore", made, "--replace", check=False).stderr

    state = site.folder / "new device"
    run("restore", made, "--state", state)
    run("watch", site.inbox, "--once", "--state", state)
    with open_station(state) as station:
        records = records_of(station.store)
    assert (len(records), [(each.file, each.label) for each in records[:8]]) == (208, rows)
    with closing(sqlite3.connect(state / DATABASE)) as db:
        assert db.execute("pragma journal_mode").fetchone() == ("wal",)


def test_a_restored_station_goes_on_as_the_first_would_and_keeps_its_server(
    adapted, make_site, server
):
    server.enrol(adapted, "north")
    restore(
        back_up(adapted.store, adapted.state, adapted.folder / "backup"), adapted.folder / "new"
    )
    assert (adapted.folder / "new/link.json").stat().st_mode & 0o777 == 0o600
    sync(adapted.station, Choices())
    twin = make_site(adapted.folder / "new")
    for site in (adapted, twin):
        site.teach(13, 16)
        Trainer(site.station).catch_up()
    assert twin.store.rounds.checkpoint(0) == adapted.store.rounds.checkpoint(0) is not None
    assert sync(twin.station, Choices()).name == "north"


def test_files_that_are_pruned_meanwhile_are_in_the_backup(site, monkeypatch):
    def pruned(*_):
        shutil.rmtree(site.state / "models")

    monkeypatch.setattr(backups, "require_room", pruned)
    restore(back_up(site.store, site.state, site.folder / "backup"), site.folder / "new")
    with open_station(site.folder / "new") as station:
        assert ModelLoader(station).current.model == site.store.models.frozen()


def test_a_station_is_replaced_only_when_asked_and_is_set_aside_whole(site, backup):
    site.label("000.jpg", "fox")
    site.close()
    with pytest.raises(Refusal, match="--replace"):
        restore(backup, site.state)
    _, set_aside = restore(backup, site.state, replace=True)
    for folder, label in ((site.state, "red bird"), (set_aside, "fox")):
        with open_station(folder) as station:
            assert station.store.labels.of(1) == {label}
            assert ModelLoader(station).current.classifier.species


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2, "files": "anything"}, "newer edge-agoe"),
        ({"database": VERSION + 1}, "newer edge-agoe"),
        ({"files": {"../station.db": "0"}}, "backup.json is damaged"),
        ({"files": {DATABASE: "0"}}, "station.db is damaged"),
    ],
)
def test_a_backup_that_cannot_be_used_changes_nothing(site, backup, change, message):
    site.close()
    index, before = backup / "backup.json", contents(site.state)
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(Refusal, match=message):
        restore(backup, site.state, replace=True)
    assert contents(site.state) == before


def test_a_backup_is_never_overwritten_or_used_as_a_station(site, backup):
    before = contents(backup)
    with pytest.raises(Refusal, match="replaces nothing"):
        back_up(site.store, site.state, backup)
    with pytest.raises(Refusal, match="is a backup"), open_station(backup):
        pass
    assert contents(backup) == before
    back_up(site.store, site.state, site.folder)
    with pytest.raises(Refusal, match="Give one inside it: edge-agoe-backup-1"):
        restore(site.folder, site.folder / "new")


def test_a_damaged_database_makes_no_backup(site):
    site.teach(1, 2)
    site.close()
    with (site.state / DATABASE).open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)
    with open_station(site.state) as station, pytest.raises(Refusal, match="is damaged"):
        back_up(station.store, station.folder, site.folder / "backup")
    assert not list(site.folder.glob("backup*"))


def test_a_backup_in_an_older_format_is_migrated(site, backup):
    before = site.records()
    older_database(site, 4).close()
    shutil.copyfile(site.state / DATABASE, backup / DATABASE)
    index = json.loads((backup / "backup.json").read_text()) | {"database": 4}
    index["files"][DATABASE] = sha256_of(backup / DATABASE)
    (backup / "backup.json").write_text(json.dumps(index))
    restore(backup, site.folder / "new")
    with open_station(site.folder / "new") as station:
        assert records_of(station.store) == before
        assert station.store.copies.of(1).startswith(b"\xff\xd8")


def test_a_second_backup_to_one_folder_waits_for_the_first(site, monkeypatch):
    (stick := site.folder / "stick").mkdir()
    second, write = [], backups._write

    def write_beside_another(*arguments):
        index, command = write(*arguments), [*COMMAND, "backup", stick, "--state", site.state]
        second.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        assert "Waiting for another backup" in second[0].stderr.readline()
        return index

    monkeypatch.setattr(backups, "_write", write_beside_another)
    back_up(site.store, site.state, stick)
    assert second[0].wait() == 0
    assert sorted(each.name[-8:] for each in stick.iterdir()) == ["backup-1", "backup-2"]
    for number, made in enumerate(stick.iterdir()):
        restore(made, site.folder / f"restored {number}")
