import json
import sqlite3
from contextlib import closing

import pytest
import sqlite_utils
import torch

from edge_agoe.station.layout import DATABASE
from edge_agoe.station.learning.checkpoint import pack, unpack
from edge_agoe.station.learning.run import Run
from edge_agoe.station.learning.trainer import Trainer
from edge_agoe.station.model.classifier import rescore_unless_watched
from edge_agoe.station.state import open_station
from edge_agoe.station.status import read_status
from edge_agoe.station.store.schema import migrations
from edge_agoe.station.teaching.labelling import deliver_waiting
from tests.site import picture


def older_database(site, version):
    """Replace the station's database by one of that format, with all that the format can hold."""
    site.close()
    newer = (site.state / DATABASE).rename(site.folder / "newer.db")
    db = sqlite_utils.Database(site.state / DATABASE)
    migrations().apply(db, stop_before=f"format_{version + 1}")
    db.attach("newer", newer)
    reshaped = {"heads"} if version == 1 else set()
    for table in set(db.table_names()) - {"sqlite_sequence", "_sqlite_migrations", *reshaped}:
        columns = ", ".join(db[table].columns_dict)
        db.execute(f"insert into main.{table} select {columns} from newer.{table}")
    db.commit()
    return db


def to_format_1(site):
    """Move all that the station holds into a database and a checkpoint of the first format."""
    checkpoints = site.station.checkpoints
    tensors = unpack(checkpoints.get(site.store.rounds.resume_point(0).checkpoint))
    (group,) = json.loads(tensors["header"].numpy().tobytes())["param_groups"]
    del group["units"]
    for learner in group["learners"]:
        del learner["agreement"], learner["energy"]
    header = json.dumps({"version": 1, "param_groups": [group | {"wealth": 0.5}]})
    tensors["header"] = torch.frombuffer(bytearray(header, "ascii"), dtype=torch.uint8)
    checkpoint = checkpoints.put(pack(tensors), ".safetensors")
    with closing(older_database(site, 1)) as db:
        db.execute("insert into main.heads select *, '[]', x'', x'' from newer.heads")
        db.execute("update main.rounds set checkpoint = ?", [checkpoint])
        db.commit()


def test_a_format_1_station_opens_whole_and_goes_on_learning(site):
    site.teach(1, 4)
    rows = site.put_scenes(5, 8)
    site.ingest()
    Trainer(site.station).catch_up()
    rescore_unless_watched(site.station)
    before = site.records()
    to_format_1(site)

    with open_station(site.state) as site.station:
        site.store = site.station.store
        assert [vars(r) for r in site.records()] == [vars(r) | {"novel": None} for r in before]
        rescore_unless_watched(site.station)
        assert [r.novel for r in site.records()] == [r.novel for r in before]
        site.label_rows(rows)
        Trainer(site.station).catch_up()
        (group,) = Run(site.station).optimizer.param_groups
    assert (group["step"], group["wealth"], group["units"]) == (16, 0.5, None)


def test_a_format_2_station_opens_whole_and_sends_the_models_that_it_had(veteran, server):
    rescore_unless_watched(veteran.station)
    before = veteran.records(), read_status(veteran.station)
    older_database(veteran, 2).close()

    with open_station(veteran.state) as veteran.station:
        veteran.store = veteran.station.store
        assert (veteran.records(), read_status(veteran.station)) == before
        server.enrol(veteran, "north")
    assert server.model("north").id == before[1].model.id


def test_a_format_3_station_opens_whole_and_its_waiting_label_is_a_rangers(site):
    site.teach(1, 3)
    site.label_rows([("late.jpg", "fox")])
    before = site.records(), read_status(site.station)
    older_database(site, 3).close()

    with open_station(site.state) as site.station:
        site.store = site.station.store
        assert (site.records(), read_status(site.station)) == before
        site.put("late.jpg", picture("late"))
        site.ingest()
        deliver_waiting(site.store)
        assert (site.records()[-1].label, site.records()[-1].label_source) == ("fox", "ranger")


def test_a_migration_that_fails_leaves_the_first_format(tmp_path):
    with closing(sqlite_utils.Database(tmp_path / DATABASE)) as db:
        migrations().apply(db, stop_before="format_2")
        db.execute("create index in_the_way on heads (bias)")
        with pytest.raises(sqlite3.OperationalError):
            migrations().apply(db)
        assert db.execute("pragma user_version").fetchone() == (1,)
        assert "novel" not in db["predictions"].columns_dict
